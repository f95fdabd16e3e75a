# The installed program finds its libraries by a relative path, so the prefix can move.
private_dir_from_bindir = run_command(
  'realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / private_dir,
  check: true,
).stdout().strip()

# Without Zydis 4, all but +direct works.
zydis = cpp.find_library('Zydis', required: false)
has_zydis = zydis.found() and cpp.has_header_symbol('Zydis/Zydis.h', 'ZydisDecoderDecodeFull')
zydis = declare_dependency(dependencies: has_zydis ? zydis : [], compile_args: '-DALLOCSWAP_HAS_ZYDIS=@0@'.format(has_zydis))
summary('+direct, which needs Zydis 4', has_zydis, bool_yn: true)

# All that a plain swap needs.
swap = static_library(
  'swap',
  'system/elf_file.cpp',
  'system/environment.cpp',
  'system/huge_page_mode.cpp',
  'system/own_files.cpp',
  'system/search.cpp',
  'system/spawn.cpp',
  'system/trust.cpp',
  'backend/description.cpp',
  'backend/glibc.cpp',
  'backend/jemalloc.cpp',
  'backend/library.cpp',
  'backend/mimalloc.cpp',
  'backend/others.cpp',
  'backend/packages.cpp',
  'backend/settings.cpp',
  'backend/spec.cpp',
  'backend/tcmalloc.cpp',
  'launch/direct_cache.cpp',
  'launch/launch.cpp',
  'launch/preload.cpp',
  'launch/target.cpp',
  'report/launch_text.cpp',
  'cli/options.cpp',
  'cli/run_options.cpp',
  cpp_args: [
    '-DALLOCSWAP_VERSION="@0@"'.format(meson.project_version()),
    '-DALLOCSWAP_PRIVATE_DIR_FROM_BINDIR="@0@"'.format(private_dir_from_bindir),
  ],
  include_directories: root,
  dependencies: text_libraries + zydis.partial_dependency(compile_args: true),
)

tools_dependencies = reporting + [
  dependency('libseccomp', include_type: 'system'),
  dependency('libxxhash', include_type: 'system'),
  dependency('re2', static: true, include_type: 'system'),
  zydis,
]
if not cpp.has_header('boost/math/distributions/students_t.hpp')
  error('allocswap needs the headers of Boost.Math.')
endif
tools = static_library(
  'tools',
  'system/control_group.cpp',
  'system/interruption.cpp',
  'system/process_tree.cpp',
  'system/signal_relay.cpp',
  has_zydis ? 'launch/direct_planner.cpp' : [],
  'run/backend_check.cpp',
  'run/foreground.cpp',
  'run/input.cpp',
  'run/lockstep.cpp',
  'run/monitor.cpp',
  'run/monitored_run.cpp',
  'run/run_summary.cpp',
  'run/server.cpp',
  'run/side_effects.cpp',
  'run/timed_run.cpp',
  'run/tree_sampler.cpp',
  'measure/comparison.cpp',
  'measure/process_executor.cpp',
  'measure/recommendation.cpp',
  'measure/rounds.cpp',
  'measure/run_checker.cpp',
  'measure/runner.cpp',
  'measure/scheduler.cpp',
  'measure/statistics.cpp',
  'measure/stopping.cpp',
  'tune/beliefs.cpp',
  'tune/candidates.cpp',
  'tune/scoreboard.cpp',
  'tune/screen.cpp',
  'tune/tuner.cpp',
  'report/answer.cpp',
  'report/backends.cpp',
  'report/columns.cpp',
  'report/comparison_html.cpp',
  'report/comparison_text.cpp',
  'report/deployment.cpp',
  'report/remarks.cpp',
  'report/run_text.cpp',
  'cli/backends.cpp',
  'cli/compare.cpp',
  'cli/comparison_options.cpp',
  'cli/comparison_session.cpp',
  'cli/env.cpp',
  'cli/profile.cpp',
  'cli/recorded_run.cpp',
  'cli/report.cpp',
  'cli/stats.cpp',
  'cli/top.cpp',
  'cli/tune.cpp',
  include_directories: root,
  dependencies: tools_dependencies,
)
