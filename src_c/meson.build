subdir('runtime')
core_includes = include_directories('.', '../fastml/include')

for_each_level = files(
  'compute/activation.c',
  'compute/channels.c',
  'compute/combine.c',
  'compute/margins.c',
  'compute/marking.c',
  'compute/operands.c',
  'compute/optimiser.c',
  'compute/pack.c',
  'compute/pooling.c',
  'compute/profile.c',
  'compute/ranking.c',
  'compute/row_vector.c',
  'compute/smo_block.c',
  'compute/table.c',
  'compute/tile.c',
  'compute/triangular.c',
  'compute/winograd.c',
)
for_doubles_at_each_level = files('compute/bin_scan.c', 'compute/histograms.c', 'compute/statistics.c')

for_each_precision = files(
  'cholesky/band.c',
  'cholesky/factorise.c',
  'cholesky/invert.c',
  'cholesky/solve.c',
  'cholesky/sweep.c',
  'cholesky/triangle.c',
  'covariance/differentiate.c',
  'covariance/evaluate.c',
  'covariance/evaluator.c',
  'covariance/leaf.c',
  'covariance/points.c',
  'covariance/rounding.c',
  'covariance/wide.c',
  'frozen/steps.c',
  'linear/crammer_singer.c',
  'linear/dual_descent.c',
  'linear/l1_descent.c',
  'linear/newton.c',
  'linear/train.c',
  'network/apply.c',
  'network/channelwise.c',
  'network/convolution.c',
  'network/dense.c',
  'network/dropout.c',
  'network/engine.c',
  'network/epoch.c',
  'network/feed.c',
  'network/grouped.c',
  'network/learn.c',
  'network/model.c',
  'network/pass.c',
  'network/patches.c',
  'network/pooled.c',
  'network/pooling.c',
  'network/predict.c',
  'network/readout.c',
  'network/thin.c',
  'network/trainer.c',
  'network/weights.c',
  'network/winograd.c',
  'product/matmul.c',
  'product/panel.c',
  'product/rows.c',
  'svm/kernel_rows.c',
  'svm/machine.c',
)

for_floats = files(
  'moments/floats.c',
  'neighbours/centres.c',
  'neighbours/index.c',
  'neighbours/measure.c',
  'neighbours/panels.c',
  'neighbours/partition.c',
  'neighbours/postings.c',
  'neighbours/search.c',
)

built_once = runtime + files(
  'cluster/cloud.c',
  'cluster/crowd.c',
  'cluster/hierarchy.c',
  'cluster/lloyd.c',
  'cluster/matrix.c',
  'cluster/partners.c',
  'cluster/seeding.c',
  'cluster/spanning.c',
  'cluster/ward.c',
  'covariance/diagonal.c',
  'covariance/gram.c',
  'covariance/variance.c',
  'frozen/entry.c',
  'frozen/families.c',
  'frozen/finish.c',
  'frozen/method.c',
  'glm/directions.c',
  'glm/gradient.c',
  'glm/lasso.c',
  'glm/online.c',
  'glm/predict.c',
  'glm/sums.c',
  'glm/terms.c',
  'gp/cross.c',
  'gp/logistic.c',
  'gp/predictor.c',
  'gp/triangle.c',
  'moments/blocks.c',
  'moments/groups.c',
  'moments/scatter.c',
  'svm/audit.c',
  'svm/dual.c',
  'svm/face.c',
  'svm/predictor.c',
  'svm/probability.c',
  'svm/problem.c',
  'svm/solver.c',
  'svm/train.c',
  'svm/voting.c',
  'svm/working_set.c',
  'tree/binary.c',
  'tree/boost.c',
  'tree/check.c',
  'tree/cuts.c',
  'tree/forest.c',
  'tree/grow.c',
  'tree/grower.c',
  'tree/medians.c',
  'tree/multiway.c',
  'tree/node.c',
  'tree/order.c',
  'tree/pack.c',
  'tree/predict.c',
  'tree/prune.c',
  'tree/scan.c',
  'tree/sort.c',
  'tree/subsets.c',
  'tree/survey.c',
  'tree/table.c',
  'tree/walk.c',
)

parts = [['once', built_once, []]]
foreach precision, precision_flags : {'f32': ['-DFM_SINGLE'], 'f64': []}
  parts += [[precision, for_each_precision + (precision == 'f32' ? for_floats : []), precision_flags]]
  foreach level, level_flags : levels
    flags = precision_flags + level_flags + ['-DFM_LEVEL=' + level, '-ffp-contract=fast']
    sources = for_each_level + (precision == 'f64' ? for_doubles_at_each_level : [])
    parts += [[f'@level@_@precision@', sources, flags]]
  endforeach
endforeach

libraries = []
foreach part : parts
  libraries += static_library(
    'core_' + part[0],
    part[1],
    c_args: core_flags + part[2],
    include_directories: core_includes,
    dependencies: core_dependencies,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

core = declare_dependency(link_whole: libraries, include_directories: core_includes, dependencies: core_dependencies)
