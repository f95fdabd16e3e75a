#include "shim/step_aside.h"

#include <algorithm>
#include <string_view>

#include "profiler/capture/keep_errno.h"
#include "shim/divert.h"
#include "shim/operators.h"
#include "shim/settings.h"

namespace allocswap::shim {
namespace {

struct Operator {
  const char* name;
  void* ours = nullptr;
  void* theirs = nullptr;  // Null while ours serves.
};

constinit std::array<Operator, 20> operators{{
    {settings::kUnalignedNews[0]},
    {settings::kUnalignedNews[1]},
    {settings::kUnalignedNews[2]},
    {settings::kUnalignedNews[3]},
    {"_ZnwmSt11align_val_t"},
    {"_ZnamSt11align_val_t"},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t"},
    {"_ZnamSt11align_val_tRKSt9nothrow_t"},
    {"_ZdlPv"},
    {"_ZdaPv"},
    {"_ZdlPvm"},
    {"_ZdaPvm"},
    {"_ZdlPvRKSt9nothrow_t"},
    {"_ZdaPvRKSt9nothrow_t"},
    {"_ZdlPvSt11align_val_t"},
    {"_ZdaPvSt11align_val_t"},
    {"_ZdlPvmSt11align_val_t"},
    {"_ZdaPvmSt11align_val_t"},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t"},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t"},
}};
constexpr size_t kUnalignedNews = settings::kUnalignedNews.size(), kNews = 8;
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

}  // namespace

void step_aside() {
  const LoadedObject allocator = backend_object(), shim = this_library();
  const bool is_mimalloc = allocator.find("mi_version") != nullptr;
  if (!backend.serves_operators ||
      (!is_mimalloc && allocator.find("mallctl") == nullptr && allocator.find("tc_version") == nullptr))
    return;
  new_ignores_handler = is_mimalloc && make_new_throw(allocator);
  for (size_t index = 0; index < operators.size(); ++index) {
    // mimalloc's aligned blocks need our check.
    if (is_mimalloc && index < kNews && (index >= kUnalignedNews || !new_ignores_handler)) continue;
    Operator& each = operators[index];
    each = {each.name, shim.find(each.name), allocator.find(each.name)};
  }
  lead(operators, &Operator::ours, &Operator::theirs, shim);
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
