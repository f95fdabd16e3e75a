workloads = [
  executable('burst', 'workloads/burst.cpp', dependencies: threads, build_by_default: false),
  executable('crowd', 'workloads/crowd.cpp', dependencies: threads, build_by_default: false),
  executable('failed_exec', 'workloads/failed_exec.cpp', build_by_default: false),
  executable('frames', 'workloads/frames.cpp', build_by_default: false),
  executable('live_heap', 'workloads/live_heap.cpp', build_by_default: false),
]
tbb = dependency('tbb', required: false, include_type: 'system')
if tbb.found()
  workloads += executable('mesh', 'workloads/mesh.cpp', cpp_args: '-g', dependencies: tbb, build_by_default: false)
endif
alias_target('workloads', workloads)
