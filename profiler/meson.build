capture_sources = files(
  'capture/attach.cpp',
  'capture/chunk_writer.cpp',
  'capture/frame_rule.cpp',
  'capture/live_table.cpp',
  'capture/modules.cpp',
  'capture/private_memory.cpp',
  'capture/samples.cpp',
  'capture/site_table.cpp',
  'capture/spin_lock.cpp',
  'capture/unwinder.cpp',
)
