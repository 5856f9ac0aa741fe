# What the compiler, the CPU and the operating system offer.
compiler = meson.get_compiler('c')
core_dependencies = [compiler.find_library('m', required: false), dependency('threads'), dependency('openmp', required: false)]

# No code reads errno or floating-point traps, and allowing for them keeps loops from being vectorised.
core_flags = compiler.get_supported_arguments('-fno-math-errno', '-fno-trapping-math', '-fno-version-loops-for-strides')

levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  levels += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mavx512bw', '-mfma', '-mprefer-vector-width=512'],
  }
endif

runtime = files('arena.c', 'context.c', 'cpu.c', 'linux.c', 'matrix.c', 'threads.c')
