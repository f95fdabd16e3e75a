#include "shim/interpreters/interpreters.h"

#include <sys/auxv.h>

#include <algorithm>

#include "profiler/capture/state.h"
#include "shim/interpreters/pymalloc.h"

namespace allocswap::shim {
namespace {

constinit std::atomic<bool> is_examining{false};
constinit capture::Interpreter found_interpreter;

// Any other program that has an interpreter linked into it has the user's own code too.
bool is_program_only_interpreter() {
  std::string_view name = capture::process.record->program.data();
  name.remove_prefix(name.rfind('/') + 1);
  return name.starts_with("python") || name.starts_with("ruby");
}

bool adopt(const LoadedObject& file) {
  if (capture::interpreter != nullptr || !file.is_relocated() || is_examining.exchange(true)) return false;
  std::optional<capture::Interpreter> found = recognise_python(file);
  if (!found) found = recognise_ruby(file);
  if (found && capture::interpreter == nullptr) {
    found->base = file.base();
    found->module = capture::find_module(file.start());
    found->our_module = capture::find_module(reinterpret_cast<uintptr_t>(&adopt));
    found->starter_module =
        is_program_only_interpreter() ? capture::find_module(getauxval(AT_ENTRY)) : found->module;
    found->is_folded = capture::header->keeps_interpreter_frames == 0 &&
                       (*file.path() != '\0' || is_program_only_interpreter());
    found_interpreter = *found;
    if (found->module != 0) capture::interpreter = &found_interpreter;
  }
  is_examining = false;
  return found.has_value();
}

}  // namespace

void look_for_interpreter() {
  if (capture::process.record == nullptr) return;
  {
    const capture::Busy busy;
    visit_objects(adopt);
  }
  capture::on_new_module = [](const dl_find_object& object) {
    const auto segments = capture::segments_of(object);
    dl_phdr_info info{};
    info.dlpi_addr = object.dlfo_link_map->l_addr;
    info.dlpi_name = object.dlfo_link_map->l_name;
    info.dlpi_phdr = segments.data();
    info.dlpi_phnum = segments.size();
    if (!segments.empty()) adopt(LoadedObject(info));
  };
}

void leave_interpreter() {
  const capture::Interpreter* known = capture::interpreter;
  if (known == nullptr) return;
  const capture::LoadedModule& module = capture::module_at(known->module);
  unwrap_pymalloc(module.base == known->base &&
                  capture::is_still_loaded(known->module, reinterpret_cast<uintptr_t>(module.frame_table)));
}

void note_unknown_interpreter(std::string_view runtime, std::string_view version) {
  std::array<char, sizeof capture::header->unknown_interpreter> text{};
  auto* end = std::copy(runtime.begin(), runtime.end(), text.begin());
  *end++ = ' ';
  std::copy_n(version.begin(), std::min<size_t>(version.size(), text.end() - end - 1), end);
  capture::header->unknown_interpreter = text;
}

}  // namespace allocswap::shim
