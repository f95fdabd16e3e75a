# doctest ships no pkg-config file, and has_header would remember a miss after it has been installed.
if run_command(cpp.cmd_array(), '-M', '-x', 'c++', '-include', 'doctest/doctest.h', '/dev/null', check: false).returncode() != 0
  test('allocswap', find_program('sh'), args: ['-c', 'echo doctest is not installed; exit 77'])
  subdir_done()
endif
subdir('programs')

test_runner = executable(
  'allocswap-tests',
  'harness.cpp',
  'main.cpp',
  'system/attach.cpp',
  'system/children.cpp',
  'system/company.cpp',
  'system/compare.cpp',
  'system/diagnosis.cpp',
  'system/diff.cpp',
  'system/direct.cpp',
  'system/distributions.cpp',
  'system/docs.cpp',
  'system/fast_paths.cpp',
  'system/hazards.cpp',
  'system/inspect.cpp',
  'system/listen.cpp',
  'system/long_runs.cpp',
  'system/page.cpp',
  'system/prefault.cpp',
  'system/profile.cpp',
  'system/resident.cpp',
  'system/sandboxes.cpp',
  'system/saving.cpp',
  'system/servers.cpp',
  'system/services.cpp',
  'system/side_by_side.cpp',
  'system/swap.cpp',
  'system/transparency.cpp',
  'system/true_figures.cpp',
  'system/tune.cpp',
  'system/unwinding.cpp',
  'unit/backends.cpp',
  'unit/call_filter.cpp',
  'unit/deciding.cpp',
  'unit/loads.cpp',
  'unit/log.cpp',
  'unit/readers.cpp',
  'unit/recommendation.cpp',
  'unit/rise.cpp',
  'unit/support.cpp',
  'unit/tune.cpp',
  'unit/workloads.cpp',
  cpp_args: [
    '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
    '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
    '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
  ],
  include_directories: root,
  link_with: [tools, swap, profiler, support],
  dependencies: tools_dependencies,
  override_options: ['optimization=0'], # It builds in half the time, and the code under test is in the libraries.
  build_by_default: false,
)
alias_target('checks', test_runner, programs)
test('allocswap', test_runner, depends: [programs, products], timeout: 1800)

executable(
  'race_check',
  'race_check.cpp',
  capture_sources,
  '../kernel/call_filter.cpp',
  '../kernel/lock.cpp',
  '../kernel/system_call.cpp',
  '../profiler/recording/chunks.cpp',
  '../profiler/recording/recording.cpp',
  '../profiler/recording/snapshot.cpp',
  '../support/file.cpp',
  '../support/quantity.cpp',
  '../support/text.cpp',
  cpp_args: ['-DALLOCSWAP_SAMPLES', '-fsanitize=thread', '-g'],
  link_args: '-fsanitize=thread',
  include_directories: root,
  dependencies: text_libraries + threads,
  override_options: ['b_sanitize=none', 'unity=off', 'optimization=1'],
  build_by_default: false,
)
