// Finds the interpreter that a process has, if any, and tells the recorder how to read it.
#pragma once

#include <string_view>

#include "profiler/capture/interpreter.h"
#include "shim/loader/loaded_object.h"

namespace allocswap::shim {

// Among the files that are loaded now, and those that stacks pass through later. The first one counts.
void look_for_interpreter();
// Undoes what was changed in it.
void leave_interpreter();

// Each runtime has one of these. It is empty if the file is not its interpreter, or is of a version or a
// build that we do not know.
std::optional<capture::Interpreter> recognise_python(const LoadedObject& file);
std::optional<capture::Interpreter> recognise_ruby(const LoadedObject& file);

void note_unknown_interpreter(std::string_view runtime, std::string_view version);

// False if the file has no such function or variable.
template <typename T>
bool find_in(const LoadedObject& file, const char* name, T*& address) {
  return (address = reinterpret_cast<T*>(file.find(name))) != nullptr;
}

}  // namespace allocswap::shim
