# For rattler-build; docs/install.md has the command.
context:
  version: "0.1.0"

package:
  name: gpuwhy
  version: ${{ version }}

source:
  path: ..

build:
  skip: not linux
  script:
    # pkg-config must not find the build machine's own libraries, such as OTF2.
    - export PKG_CONFIG_LIBDIR=$PREFIX/lib/pkgconfig:$PREFIX/share/pkgconfig
    - export CMAKE_GENERATOR=Ninja
    - $PYTHON -m pip install . --no-deps --no-build-isolation --verbose
      -C cmake.define.GPUWHY_FONT=$PREFIX/fonts/DejaVuSans.ttf
    # The probes are loaded into other programs, and must not lead those to this environment.
    - find $PREFIX/lib/gpuwhy -name '*.so' -exec patchelf --remove-rpath {} +
  dynamic_linking:
    binary_relocation: [bin/gpuwhy]

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
    - cmake
    - ninja
    - nodejs
    - patchelf
    - pkg-config
  host:
    - python
    - pip
    - scikit-build-core >=1.0
    - cairo
    - elfutils
    - expat
    - font-ttf-dejavu-sans-mono
    - freetype
    - json-c
    - libevent
    - libhwloc
    - libiconv
    - libsqlite
    - ncurses
    - opencl-headers
    - yajl
    - zlib
    - zstd
    # Only because the pkg-config files of the above name them.
    - liblzma-devel
    - libxml2-devel
    - xorg-xorgproto
  run:
    - python
  ignore_run_exports:
    from_package: [liblzma-devel, libxml2-devel, xorg-xorgproto]

tests:
  - script:
      - gpuwhy --version | grep -F ${{ version }}
      - gpuwhy profile -o job.gpuwhy true
      - python -c "import gpuwhy; assert gpuwhy.load('job.gpuwhy')['complete']"

about:
  summary: Shows what a job's GPUs did, its energy, and why it was slow
  # uPlot and DejaVu Sans are built in. share/doc/gpuwhy has uPlot's licence, and the font its own.
  license: Apache-2.0 AND MIT AND Bitstream-Vera
  license_file: LICENSE
