project(
  'fastml',
  'c',
  'cython',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=c11', 'warning_level=2'],
)

subdir('src_c')

if get_option('core_tests')
  subdir('tests/c')
else
  subdir('fastml/_core')
  install_subdir(
    'fastml',
    install_dir: python.get_install_dir(),
    exclude_directories: ['_core', '__pycache__'],
    install_tag: 'python-runtime',
  )
endif
