# Injected code needs libc alone. The link fails on any use of the C++ runtime.
injected = declare_dependency(
  include_directories: root,
  compile_args: [
    '-fno-exceptions',
    '-fno-rtti',
    '-fno-threadsafe-statics',
    '-fno-builtin-malloc',
    '-fno-builtin-free',
    '-fno-math-errno', # A square root is then one instruction, and needs no libm.
    '-fno-plt',
    '-fsemantic-interposition',
    '-fsized-deallocation',
    '-fasynchronous-unwind-tables',
    '-ftls-model=initial-exec',
    '-U_GLIBCXX_ASSERTIONS',
    '-U_FILE_OFFSET_BITS', # These two would rename or define functions that we export.
    '-U_FORTIFY_SOURCE',
    '-Wframe-larger-than=9000',
  ],
  link_args: [
    '-nodefaultlibs',
    '-lc',
    '-lgcc',
    processor == 'other' ? '-lm' : [],
    '-Wl,-z,now,-z,nodelete',
    '-Wl,-Bno-symbolic', # Undoes Ubuntu's flag: our calls to malloc and free must reach a program's own.
  ],
)
# A sanitizer has a malloc of its own, and an unoptimised shim would leave its frames in every stack.
injected_options = ['b_sanitize=none', 'optimization=2', 'b_lto=false']

# The launcher checks the command with these too.
examining_sources = files(
  'children/child_environment.cpp',
  'children/elf_view.cpp',
  'children/examine.cpp',
  'loader/environment.cpp',
) + files('../kernel/call_filter.cpp', '../kernel/system_call.cpp')
lookup = static_library(
  'lookup',
  examining_sources,
  '../kernel/lock.cpp',
  'loader/loaded_object.cpp',
  'loader/rebind.cpp',
  dependencies: injected,
  gnu_symbol_visibility: 'hidden',
  override_options: injected_options,
  pic: true,
)
capture = static_library(
  'capture',
  capture_sources,
  dependencies: injected,
  gnu_symbol_visibility: 'hidden',
  override_options: injected_options,
  pic: true,
)

# Each list builds on the one before.
checking_children = ['children/check.cpp', 'children/exec.cpp', 'confinement.cpp']
on_libc = checking_children + [
  'startup.cpp',
  'swap/backend.cpp',
  'swap/controls.cpp',
  'swap/fork_handlers.cpp',
  'swap/libc_symbols.cpp',
  'swap/malloc_variants.cpp',
  'threads/helper_thread.cpp',
  'threads/own_threads.cpp',
  'threads/prefault.cpp',
  'threads/privileges.cpp',
]
on_others = on_libc + 'swap/operators.cpp'
routing = on_others + ['route/malloc.cpp', 'route/own_api.cpp']
counting = routing + ['record/host.cpp', 'record/limits.cpp', 'record/locked_memory.cpp']
interpreters = ['interpreters/interpreters.cpp', 'interpreters/pymalloc.cpp', 'interpreters/python.cpp', 'interpreters/ruby.cpp']
routes = ['-DALLOCSWAP_ROUTES']
records = routes + '-DALLOCSWAP_RECORDS'
# Only its header is needed here. The library is loaded where it is found.
has_libunwind = cpp.has_header_symbol('libunwind.h', 'unw_get_accessors')
summary('libunwind, for unusual frames', has_libunwind, bool_yn: true)
libunwind_sources = has_libunwind ? files('record/second_unwinder.cpp') : []
samples = records + '-DALLOCSWAP_SAMPLES' + (has_libunwind ? '-DALLOCSWAP_USES_LIBUNWIND' : [])
first = ['-Wl,-z,initfirst']
injected_libraries = []
foreach name, build : {
  'gaps': {'sources': on_libc, 'link': first},
  # It writes to its own table of symbols, which must therefore not share pages with code.
  'cxx': {'sources': on_others + 'swap/bind_operators.cpp', 'flags': ['-DALLOCSWAP_BINDS_OPERATORS'], 'link': first + '-Wl,-z,separate-code'},
  'route': {'sources': routing, 'flags': routes, 'link': first},
  'count': {'sources': counting, 'flags': records, 'link': first},
  'profile': {'sources': counting + interpreters + ['record/leak_check.cpp', 'record/mappings.cpp', libunwind_sources], 'flags': samples, 'link': first},
  'attach': {'sources': interpreters + ['attach/hooks.cpp', 'attach/visit.cpp', 'attach/wiring.cpp', 'record/gate.cpp'], 'flags': ['-DALLOCSWAP_SAMPLES'], 'link': ['-Wl,-e,allocswap_visit']},
  'guide': {'sources': checking_children + 'startup_for_children.cpp', 'flags': ['-DALLOCSWAP_ONLY_CHECKS_CHILDREN']},
  'direct': {'sources': ['direct/bind.cpp', 'direct/patch.cpp']},
  'thp-glibc': {'sources': ['pages/glibc.cpp'], 'link': first},
  'thp-tcmalloc': {'sources': ['pages/tcmalloc.cpp']},
  'thp-mmap': {'sources': ['pages/mmap.cpp']},
}
  if (name == 'direct' and processor != 'x86_64') or (name == 'attach' and processor == 'other')
    continue
  endif
  injected_libraries += shared_library(
    'allocswap-' + name,
    build['sources'],
    cpp_args: build.get('flags', []),
    link_args: ['-Wl,-z,noseparate-code'] + build.get('link', []),
    link_with: [capture, lookup],
    dependencies: injected,
    gnu_symbol_visibility: 'hidden',
    override_options: injected_options,
    install: true,
    install_dir: private_dir,
  )
endforeach
