python = import('python').find_installation(pure: false)

python.extension_module(
  '_native',
  '_native.pyx',
  dependencies: core,
  # Cython's own code, not ours, sets these off.
  c_args: compiler.get_supported_arguments('-Wno-unused-parameter', '-Wno-unused-function'),
  limited_api: '3.11',
  install: true,
  subdir: 'fastml/_core',
)

python.install_sources('__init__.py', '_native.pyi', subdir: 'fastml/_core')
