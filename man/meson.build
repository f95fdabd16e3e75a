scdoc = find_program('scdoc', required: false)
if scdoc.found()
  custom_target(
    input: 'allocswap.1.scd',
    output: 'allocswap.1',
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif
