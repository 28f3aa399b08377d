from PyInstaller.utils.hooks import collect_submodules

hiddenimports = collect_submodules("stegokit.train", on_error="ignore")
