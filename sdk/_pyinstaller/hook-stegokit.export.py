from PyInstaller.utils.hooks import collect_submodules

hiddenimports = collect_submodules("stegokit.export", on_error="ignore")
