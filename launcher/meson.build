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
  'backend/description.cpp',
  'backend/glibc.cpp',
  'backend/huge_page_mode.cpp',
  'backend/jemalloc.cpp',
  'backend/launch.cpp',
  'backend/library.cpp',
  'backend/mimalloc.cpp',
  'backend/others.cpp',
  'backend/packages.cpp',
  'backend/preload.cpp',
  'backend/settings.cpp',
  'backend/spec.cpp',
  'backend/tcmalloc.cpp',
  'cli/options.cpp',
  'cli/run_options.cpp',
  'direct/cache.cpp',
  'process/environment.cpp',
  'process/spawn.cpp',
  'target/elf_file.cpp',
  'target/own_files.cpp',
  'target/search.cpp',
  'target/target.cpp',
  'target/trust.cpp',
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
  'compare/advice.cpp',
  'compare/backend_check.cpp',
  'compare/comparison.cpp',
  'compare/input.cpp',
  'compare/interruption.cpp',
  'compare/lockstep.cpp',
  'compare/process_executor.cpp',
  'compare/race.cpp',
  'compare/report_data.cpp',
  'compare/report_html.cpp',
  'compare/report_text.cpp',
  'compare/server.cpp',
  'compare/statistics.cpp',
  'compare/timed_run.cpp',
  has_zydis ? 'direct/planner.cpp' : [],
  'process/control_group.cpp',
  'process/foreground.cpp',
  'process/keeper.cpp',
  'process/kept_run.cpp',
  'process/process_tree.cpp',
  'process/run_summary.cpp',
  'process/side_effects.cpp',
  'process/signal_relay.cpp',
  'tune/beliefs.cpp',
  'tune/candidates.cpp',
  'tune/contest.cpp',
  'tune/scoreboard.cpp',
  'tune/search.cpp',
  include_directories: root,
  dependencies: tools_dependencies,
)
