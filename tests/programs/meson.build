# These run under the real allocators, so no sanitizer may replace their malloc.
plain = ['b_sanitize=none', 'optimization=2']
flags = ['-g', '-fsized-deallocation', '-fno-builtin-malloc', '-fno-builtin-free']
flags += cpp.get_supported_arguments('-Wno-sized-deallocation', '-Wno-unused-value', '-Wno-use-after-free')
# Return addresses are then signed, on a processor that can.
signing = processor == 'aarch64' ? ['-mbranch-protection=standard'] : []
no_runtime = ['-nodefaultlibs', '-lc']

programs = []
foreach name, build : {
  'probe': {},
  'model': {},
  'hazards': {'link': ['-Wl,-z,now']}, # Binding a call late takes more stack than a coroutine has.
  'stress': {},
  'server': {},
  'sites': {'flags': ['-fno-optimize-sibling-calls'] + signing, 'link': ['-Wl,--build-id']},
  'starter': {'link': ['-Wl,-z,now']},
  'limited': {},
  'confined': {},
  'hardened': {'link': ['-lseccomp']},
  'grower': {},
  'instructions': {'link': ['-Wl,-z,lazy']},
  'odd_frames': {'flags': ['-fno-optimize-sibling-calls']},
  'heaps': {'flags': ['-fno-optimize-sibling-calls'] + signing, 'link': ['-Wl,--build-id']},
  'growth': {'flags': ['-fno-optimize-sibling-calls']},
  'losses': {'flags': ['-fno-optimize-sibling-calls']},
  'patient': {'flags': ['-fno-optimize-sibling-calls']},
  'patient_on_jemalloc': {'sources': ['patient.cpp'], 'link': ['-Wl,--no-as-needed', '-l:libjemalloc.so.2']},
  'api_prober': {'flags': ['-fno-exceptions'], 'link': no_runtime},
  'own_new': {},
  'own_aligned_new': {},
  'plugin_host': {'flags': ['-fno-exceptions'], 'link': no_runtime},
  'static': {'sources': ['greeter.cpp'], 'link': ['-static']},
  'static_init': {'link': ['-static']},
  'own_malloc': {'sources': ['greeter.cpp', 'bump_allocator.cpp'], 'link': ['-rdynamic']},
  'side_effects': {},
  'own_api': {'sources': ['greeter.cpp'], 'flags': ['-DUSES_JEMALLOC_API'], 'link': ['-l:libjemalloc.so.2']},
  'links_jemalloc': {'sources': ['probe.cpp'], 'link': ['-Wl,--no-as-needed', '-l:libjemalloc.so.2']},
  'links_tcmalloc': {'sources': ['probe.cpp'], 'link': ['-Wl,--no-as-needed', '-l:libtcmalloc_minimal.so.4']},
  'sanitized': {'sources': ['greeter.cpp'], 'link': ['-fsanitize=address']},
}
  programs += executable(
    name,
    build.get('sources', name + '.cpp'),
    cpp_args: flags + build.get('flags', []),
    link_args: build.get('link', []),
    build_rpath: '$ORIGIN',
    include_directories: root,
    dependencies: threads,
    override_options: plain,
    build_by_default: false,
  )
endforeach

foreach name, build : {
  'plugin_a': ['plugin.cpp', '-DPLUGIN_FUNCTION=made_in_a'],
  'plugin_b': ['plugin.cpp', '-DPLUGIN_FUNCTION=made_in_b'],
  'handler_plugin': ['handler_plugin.cpp', '-g'],
  'prefixed': ['bump_allocator.cpp', '-DPREFIXED=30401'],
  'future': ['bump_allocator.cpp', '-DPREFIXED=90000'],
  'bump': ['bump_allocator.cpp', '-UPREFIXED'],
  'zeros': ['zeros.cpp', '-g'],
  'libc_wrapper': ['libc_wrapper.cpp', '-fno-builtin'],
}
  programs += shared_library(name, build[0], cpp_args: flags + build[1], link_args: '-Wl,-z,noseparate-code', override_options: plain, build_by_default: false)
endforeach

plain_plugins = {}
foreach name, flag : {'plain_plugin': '-ULOADS_EARLY', 'early_loader': '-DLOADS_EARLY'}
  plain_plugins += {
    name: shared_library(
      name,
      'plain_plugin.cpp',
      cpp_args: flags + ['-fno-exceptions', flag],
      link_args: no_runtime,
      override_options: plain,
      build_by_default: false,
    ),
  }
endforeach
programs += plain_plugins['plain_plugin']
programs += executable(
  'libc_lookups',
  'libc_lookups.cpp',
  cpp_args: flags,
  link_with: plain_plugins['early_loader'],
  override_options: plain,
  build_by_default: false,
)

if has_libunwind
  programs += shared_library(
    'oracle',
    'oracle.cpp',
    cpp_args: '-Wno-missing-field-initializers',
    link_with: [capture, lookup],
    dependencies: [injected, dependency('libunwind', include_type: 'system')],
    override_options: plain,
    build_by_default: false,
  )
endif

if processor != 'x86_64'
  subdir_done()
endif
foreach name, build : {
  'lazy': {'flags': ['-DLAZY', '-fcf-protection=none'], 'link': ['-Wl,-z,lazy']},
  'ibt': {'flags': ['-fcf-protection=full'], 'link': ['-Wl,-z,ibtplt', '-Wl,-z,now']},
  'noplt': {'flags': ['-fno-plt'], 'link': []},
}
  library = shared_library(
    'direct_' + name,
    'direct_library.cpp',
    cpp_args: build['flags'] + '-fsemantic-interposition',
    link_args: build['link'] + ['-Wl,--build-id', '-Wl,--version-script=' + meson.current_source_dir() / 'direct_library.map'],
    override_options: plain + 'b_lundef=false',
    build_by_default: false,
  )
  programs += executable(
    'direct_' + name,
    'direct_user.cpp',
    link_with: library,
    link_args: build['link'] + ['-Wl,--build-id', '-Wl,--allow-shlib-undefined'],
    override_options: plain,
    build_by_default: false,
  )
endforeach
