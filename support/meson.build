support = static_library(
  'support',
  'escape.cpp',
  'file.cpp',
  'html.cpp',
  'output_file.cpp',
  'quantity.cpp',
  'table.cpp',
  'terminal.cpp',
  'text.cpp',
  embed.process('page.css'),
  include_directories: root,
  dependencies: text_libraries,
)
