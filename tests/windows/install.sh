#!/usr/bin/env bash
# Puts Python and git for Windows in .tools/wine. It needs Debian's wine, gcc-mingw-w64-x86-64-win32 and
# libz-mingw-w64-dev, and micromamba.
set -euo pipefail
mkdir -p .tools/wine
cd .tools/wine

# Later versions ask Windows about itself by WMI, which Wine 8 lacks.
if [ ! -f python/python.exe ]; then
  rm -rf python
  CONDA_OVERRIDE_WIN=10 micromamba create --yes --prefix "$PWD/python" --platform win-64 --channel conda-forge python=3.11 >/dev/null
fi

# conda-forge's git for Windows is MSYS2's, which cannot fork under Wine 8. So this builds git's own Windows port,
# on which Git for Windows is based, from Debian's source.
if [ ! -f git/bin/git.exe ]; then
  rm -rf source
  mkdir -p git/bin source/lists/partial source/parts
  cd source
  sed 's/^Types: deb$/Types: deb-src/' /etc/apt/sources.list.d/debian.sources >parts/debian.sources
  apart=(-qq -o Dir::Etc::sourcelist=/dev/null -o "Dir::Etc::sourceparts=$PWD/parts" -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD")
  apt-get "${apart[@]}" update
  apt-get "${apart[@]}" source --download-only git
  tar -xf git_*.orig.tar.xz --strip-components=1
  sed -i -E 's/<(NTSecAPI|Psapi|tlHelp32)\.h>/\L&/' wrapper.c compat/win32/*.c # Linux minds their case
  sed -i 's/ -DDETECT_MSYS_TTY//' config.mak.uname                               # it asks a pipe's name, and Wine's have none
  make --silent -j"$(nproc)" git.exe uname_S=MINGW uname_R=3 MSYSTEM=MINGW64 CFLAGS='-O0 -w' LDFLAGS='-static -s' \
    CC=x86_64-w64-mingw32-gcc AR=x86_64-w64-mingw32-ar RC='x86_64-w64-mingw32-windres -O coff' \
    NO_CURL=1 NO_OPENSSL=1 NO_GETTEXT=1 NO_ICONV=1 NO_EXPAT=1 USE_LIBPCRE=
  mv git.exe ../git/bin/
  cd ..
  rm -rf source
fi
