// Records Python's small objects, which never reach malloc, by wrapping the allocator that it has for them.
#pragma once

#include "profiler/capture/interpreter.h"
#include "shim/loader/loaded_object.h"

namespace allocswap::shim {

// It wraps at once if Python is running, and otherwise at its first arena, when it has chosen its allocator.
void prepare_pymalloc(const LoadedObject& file, capture::Interpreter& found);
// No thread may be in the recorder.
void unwrap_pymalloc(bool is_python_loaded);

}  // namespace allocswap::shim
