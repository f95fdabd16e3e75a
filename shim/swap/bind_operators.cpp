#include "shim/swap/bind_operators.h"

#include <algorithm>
#include <string_view>

#include "kernel/keep_errno.h"
#include "shim/loader/operator_names.h"
#include "shim/loader/rebind.h"
#include "shim/loader/settings.h"
#include "shim/swap/family.h"
#include "shim/swap/operators.h"

namespace allocswap::shim {
namespace {

// One of the shim's functions, and the allocator's that takes its place.
struct Binding {
  const char* name = nullptr;
  void* ours = nullptr;
  void* theirs = nullptr;  // Null while ours serves.
};

constinit std::array<Binding, kOperators.size() + 1> bindings{};  // The last is realloc.
constinit std::atomic<bool> new_ignores_handler{false};

// Changes the shim's symbols, and the slots that lead into `source`, for the names with this start.
void lead(std::string_view names, void* Binding::*from, void* Binding::*to, const LoadedObject& source) {
  const auto is_chosen = [&](const Binding& each) {
    return each.theirs != nullptr && std::string_view(each.name).starts_with(names);
  };
  const LoadedObject shim = this_library();
  if (const Writable writable(shim, shim.symbol_table()); writable) {
    for (const Binding& each : bindings) {
      if (is_chosen(each)) shim.redefine(each.name, each.*to);
    }
  }
  const auto choose = [&](const Slot& slot) -> void* {
    if (!source.contains(slot.held)) return nullptr;
    const auto* found = std::find_if(bindings.begin(), bindings.end(), [&](const Binding& each) {
      return slot.held == each.*from && is_chosen(each) && std::string_view(slot.name) == each.name;
    });
    return found != bindings.end() ? (*found).*to : nullptr;
  };
  visit_objects([&](const LoadedObject& object) {
    if (object.start() != shim.start() && object.is_relocated()) rebind_slots(object, choose);
    return false;
  });
}

// mimalloc's new tells our error handler, which sets errno, and then aborts with no lock held.
void throw_in_place_of_abort() {
  if (errno == ENOMEM) reinterpret_cast<void (*)()>(find_runtime_function("_ZSt17__throw_bad_allocv"))();
  std::abort();
}

// Nothing can make it try again after a new_handler, so a program that may have one keeps our new.
bool make_new_throw(const LoadedObject& mimalloc) {
  if (find_object([](const LoadedObject& object) { return object.imports(kSetNewHandler); })) return false;
  return rebind(mimalloc, "abort", throw_in_place_of_abort);
}

// A wrong size is harmless on glibc, and corrupts an allocator that trusts it. So a sized delete gets the
// plain one, which on these allocators takes an aligned block too.
void* find_operator(const LoadedObject& allocator, const Operator& wanted) {
  return allocator.find(!wanted.is_sized ? wanted.name : wanted.is_array ? "_ZdaPv" : "_ZdlPv");
}

}  // namespace

void bind_operators() {
  const LoadedObject allocator = backend_object(), shim = this_library();
  const bool is_mimalloc = allocator.find("mi_version") != nullptr;
  if (!backend.serves_operators ||
      (!is_mimalloc && allocator.find("mallctl") == nullptr && allocator.find("tc_version") == nullptr))
    return;
  new_ignores_handler = is_mimalloc && make_new_throw(allocator);
  for (size_t index = 0; index < kOperators.size(); ++index) {
    const Operator& each = kOperators[index];
    // mimalloc's aligned blocks need our check.
    if (!is_mimalloc || !each.is_new || (!each.is_aligned && new_ignores_handler))
      bindings[index] = {each.name, shim.find(each.name), find_operator(allocator, each)};
  }
  if (!is_mimalloc) bindings.back() = {"realloc", shim.find("realloc"), allocator.find("realloc")};
  lead("", &Binding::ours, &Binding::theirs, shim);
}

// For a size of 0, mimalloc's gives a new block. A program that means to free would leak that.
extern "C" ALLOCSWAP_EXPORT void* realloc(void* block, size_t size) noexcept {
  return block != nullptr && size != 0 ? backend.realloc(block, size)
                                       : resize(recording::kRealloc, block, size);
}

// A plugin may bring the first handler.
extern "C" ALLOCSWAP_EXPORT std::new_handler set_new_handler(std::new_handler handler) noexcept
    asm("_ZSt15set_new_handlerPFvvE");
std::new_handler set_new_handler(std::new_handler handler) noexcept {
  if (handler != nullptr && new_ignores_handler.exchange(false)) {
    const KeepErrno keep_errno;
    lead("_Zn", &Binding::theirs, &Binding::ours, backend_object());
  }
  auto* runtimes = reinterpret_cast<decltype(&set_new_handler)>(find_later(kSetNewHandler));
  return runtimes != nullptr ? runtimes(handler) : nullptr;
}

}  // namespace allocswap::shim
