#include "shim/step_aside.h"

#include <algorithm>
#include <string_view>

#include "profiler/capture/keep_errno.h"
#include "shim/divert.h"
#include "shim/functions.h"
#include "shim/operators.h"
#include "shim/settings.h"

namespace allocswap::shim {
namespace {

struct Operator {
  const char* name = nullptr;
  void* ours = nullptr;
  void* theirs = nullptr;  // Null while ours serves.
};

constexpr const auto& kOperators = kFunctions<Function::kOperator>;
constexpr size_t kUnalignedNews = settings::kUnalignedNews.size();
constinit std::array<Operator, kOperators.size() + 1> operators{};  // The last is realloc.
constinit std::atomic<bool> new_ignores_handler{false};

void lead(std::span<Operator> chosen, void* Operator::*from, void* Operator::*to,
          const LoadedObject& source) {
  const LoadedObject shim = this_library();
  if (const Writable writable(shim, shim.symbol_table()); writable) {
    for (const Operator& each : chosen) {
      if (each.theirs != nullptr) shim.redefine(each.name, each.*to);
    }
  }
  visit_objects([&](const LoadedObject& object) {
    if (object.start() == shim.start() || !object.is_relocated()) return false;
    std::optional<Writable> writable;
    object.visit_slots([&](void*& slot, const char* name) {
      if (!source.contains(slot)) return;
      const auto found = std::find_if(chosen.begin(), chosen.end(), [&](const Operator& each) {
        return slot == each.*from && each.theirs != nullptr && std::string_view(name) == each.name;
      });
      if (found == chosen.end()) return;
      if (!writable || !writable->covers(&slot)) writable.emplace(object, &slot);
      if (*writable) __atomic_store_n(&slot, (*found).*to, __ATOMIC_RELAXED);
    });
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
  bool throws = false;
  mimalloc.visit_slots([&](void*& slot, std::string_view name) {
    if (name != "abort") return;
    rebind(mimalloc, slot, reinterpret_cast<void*>(throw_in_place_of_abort));
    throws = slot == throw_in_place_of_abort;
  });
  return throws;
}

// A wrong size is harmless on glibc, and corrupts an allocator that trusts it. So a sized delete gets the
// plain one, which on these allocators takes an aligned block too.
void* find_operator(const LoadedObject& allocator, Function function) {
  if (function.action == Function::kFrees && function.size >= 0) function.name[std::strlen("_ZdlPv")] = '\0';
  return allocator.find(function.name.data());
}

}  // namespace

void step_aside() {
  const LoadedObject allocator = backend_object(), shim = this_library();
  const bool is_mimalloc = allocator.find("mi_version") != nullptr;
  if (!backend.serves_operators ||
      (!is_mimalloc && allocator.find("mallctl") == nullptr && allocator.find("tc_version") == nullptr))
    return;
  new_ignores_handler = is_mimalloc && make_new_throw(allocator);
  for (size_t index = 0; index < kOperators.size(); ++index) {
    const Function& function = kOperators[index];
    // mimalloc's aligned blocks need our check.
    if (is_mimalloc && function.action == Function::kAllocates &&
        (index >= kUnalignedNews || !new_ignores_handler))
      continue;
    operators[index] = {function.name.data(), shim.find(function.name.data()),
                        find_operator(allocator, function)};
  }
  if (!is_mimalloc) operators.back() = {"realloc", shim.find("realloc"), allocator.find("realloc")};
  lead(operators, &Operator::ours, &Operator::theirs, shim);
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
    lead(std::span(operators).first(kUnalignedNews), &Operator::theirs, &Operator::ours, backend_object());
  }
  auto* runtimes = reinterpret_cast<decltype(&set_new_handler)>(find_later(kSetNewHandler));
  return runtimes != nullptr ? runtimes(handler) : nullptr;
}

}  // namespace allocswap::shim
