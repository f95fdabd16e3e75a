support = static_library(
  'support',
  'escape.cpp',
  'file.cpp',
  'output_file.cpp',
  'quantity.cpp',
  'table.cpp',
  'terminal.cpp',
  'text.cpp',
  include_directories: root,
  dependencies: abseil,
)
