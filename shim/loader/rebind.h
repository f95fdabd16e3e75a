// Changes where the loader's lookups lead. It writes to tables, and never to code.
#pragma once

#include <string_view>

#include "shim/loader/loaded_object.h"

namespace allocswap::shim {

// While it lives, the part of `object` around `address` can be written, if the system allows that.
class Writable {
 public:
  Writable(const LoadedObject& object, const void* address);
  Writable(const Writable&) = delete;
  Writable& operator=(const Writable&) = delete;
  ~Writable();
  explicit operator bool() const { return is_writable_; }
  [[nodiscard]] bool covers(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start_) < size_;
  }

 private:
  void* start_ = nullptr;
  size_t size_ = 0;
  int protection_ = 0;
  bool is_writable_ = true;
};

// A word that the loader fills in from a symbol.
struct Slot {
  void* const* place;
  void* held;
  const char* name;
};

// Where `choose` gives an address for a Slot, the slot gets that, unless the program has just stored to it.
template <typename Choose>
void rebind_slots(const LoadedObject& object, Choose choose) {
  std::optional<Writable> writable;
  object.visit_slots([&](void*& slot, const char* name) {
    void* held = __atomic_load_n(&slot, __ATOMIC_RELAXED);
    void* const wanted = choose(Slot{&slot, held, name});
    if (wanted == nullptr || wanted == held) return;
    // The loader protects the slots only once it has filled them.
    if (object.is_relocated() && (!writable || !writable->covers(&slot))) writable.emplace(object, &slot);
    if (!writable || *writable)
      __atomic_compare_exchange_n(&slot, &held, wanted, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
  });
}

// Leads the object's calls of `name` to `function`. False if none goes there afterwards.
bool rebind(const LoadedObject& object, std::string_view name, void* function);
template <typename Function>
bool rebind(const LoadedObject& object, std::string_view name, Function* function) {
  return rebind(object, name, reinterpret_cast<void*>(function));
}

}  // namespace allocswap::shim
