from PyInstaller.utils.hooks import collect_submodules

hiddenimports = collect_submodules("stegokit.cli", on_error="ignore")
