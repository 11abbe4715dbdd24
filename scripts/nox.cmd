@echo off
rem Run Nox from .venv, which is made on first use and whenever the requirements change.
setlocal
cd /d "%~dp0.."
if not defined PYTHON set "PYTHON=python"
"%PYTHON%" scripts\bootstrap.py 1>&2 || exit /b 1
".venv\Scripts\nox.exe" %*
exit /b %errorlevel%
