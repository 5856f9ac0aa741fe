# What the compiler, the CPU and the operating system offer.
compiler = meson.get_compiler('c')
system = host_machine.system()
system_sources = {'linux': ['posix.c', 'linux.c'], 'darwin': ['posix.c', 'macos.c'], 'windows': ['windows.c']}
if system not in system_sources
  error(f'fastml builds for Linux, macOS and Windows, but not for @system@.')
elif system == 'windows' and compiler.get_id() != 'clang'
  # MSVC has no vector extensions, and MinGW's GCC spills AVX registers to a stack that it has not aligned.
  error('On Windows, fastml needs Clang. Install it and set CC=clang; see docs/building.md.')
endif

core_dependencies = [dependency('openmp', required: get_option('openmp'))]
if system != 'windows'
  core_dependencies += [compiler.find_library('m', required: false), dependency('threads')]
endif

# No code reads errno or floating-point traps, and allowing for them keeps loops from being vectorised.
core_flags = compiler.get_supported_arguments('-fno-math-errno', '-fno-trapping-math', '-fno-version-loops-for-strides')

levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  levels += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mavx512bw', '-mfma', '-mprefer-vector-width=512'],
  }
endif

runtime = files('arena.c', 'context.c', 'cpu.c', 'matrix.c', 'threads.c', system_sources[system])
