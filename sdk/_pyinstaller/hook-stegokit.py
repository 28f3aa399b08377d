from PyInstaller.utils.hooks import collect_data_files, collect_submodules

from stegokit.runtime.requirements import is_installed

datas = collect_data_files("stegokit")
hiddenimports = collect_submodules("stegokit.runtime")
hiddenimports += filter(is_installed, ["tensorrt", "tensorrt_rtx"])
if is_installed("cuda.bindings"):
    hiddenimports += collect_submodules("cuda.bindings")
