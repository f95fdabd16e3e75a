# Injected code needs libc alone. The link fails on any use of the C++ runtime.
injected = declare_dependency(
  include_directories: root,
  compile_args: [
    '-fno-exceptions',
    '-fno-rtti',
    '-fno-threadsafe-statics',
    '-fno-builtin-malloc',
    '-fno-builtin-free',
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
    '-Wl,-z,now,-z,noseparate-code,-z,nodelete',
    '-Wl,-Bno-symbolic', # Undoes Ubuntu's flag: our calls to malloc and free must reach a program's own.
  ],
)
# A sanitizer has a malloc of its own, and an unoptimised shim would leave its frames in every stack.
injected_options = ['b_sanitize=none', 'optimization=2', 'b_lto=false']

lookup = static_library(
  'lookup',
  'environment.cpp',
  'loaded_object.cpp',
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

gaps = ['backend.cpp', 'gaps.cpp', 'startup.cpp', 'trim.cpp']
operators = gaps + ['operator_new.cpp', 'operator_delete.cpp']
routing = operators + ['core.cpp']
injected_libraries = []
foreach name, build : {
  'gaps': {'sources': gaps},
  'new': {'sources': gaps + ['operator_new.cpp']},
  'cxx': {'sources': operators},
  'route': {'sources': routing},
  'count': {'sources': routing + ['host.cpp'], 'flags': ['-DALLOCSWAP_RECORDS']},
  'profile': {'sources': routing + ['host.cpp'], 'flags': ['-DALLOCSWAP_RECORDS', '-DALLOCSWAP_SAMPLES']},
  'direct': {'sources': ['direct/bind.cpp', 'direct/patch.cpp']},
  'thp-glibc': {'sources': ['pages/glibc.cpp'], 'link': ['-Wl,-z,initfirst']},
  'thp-tcmalloc': {'sources': ['pages/tcmalloc.cpp']},
  'thp-mmap': {'sources': ['pages/mmap.cpp']},
}
  injected_libraries += shared_library(
    'allocswap-' + name,
    build['sources'],
    cpp_args: build.get('flags', []),
    link_args: build.get('link', []),
    link_with: [capture, lookup],
    dependencies: injected,
    gnu_symbol_visibility: 'hidden',
    override_options: injected_options,
    install: true,
    install_dir: private_dir,
  )
endforeach
