both = ['f32', 'f64']
programs = {
  'runtime': ['f64'],
  'inner_loops': both,
  'training': ['f64'],
  'network': both,
  'cholesky': both,
  'frozen': both,
  'trees': ['f64'],
  'baselines': ['f64'],
  'clusters': ['f64'],
  'reasoning': ['f64'],
  'series': ['f64'],
}
foreach name, precisions : programs
  foreach precision : precisions
    program = executable(
      f'@name@_@precision@',
      'test_' + name + '.c',
      c_args: precision == 'f32' ? ['-DFM_SINGLE'] : [],
      dependencies: core,
    )
    test(f'@name@ @precision@', program, timeout: 600, env: {'ASAN_OPTIONS': 'allocator_may_return_null=1'})
  endforeach
endforeach
