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
  # Meson takes no patterns, and a checkout that has been used has a cache in every package.
  list_caches = 'import glob, sys; print(*glob.glob("**/__pycache__", root_dir=sys.argv[1], recursive=True))'
  caches = run_command(python, '-c', list_caches, meson.current_source_dir() / 'fastml', check: true).stdout().split()
  install_subdir(
    'fastml',
    install_dir: python.get_install_dir(),
    exclude_directories: ['_core', caches],
    install_tag: 'python-runtime',
  )
endif
