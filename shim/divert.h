// Changes where the loader's lookups lead. It writes to tables, and never to code.
#pragma once

#include "shim/loaded_object.h"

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

// `slot` is one of those of LoadedObject::visit_slots.
void rebind(const LoadedObject& object, void*& slot, void* function);

}  // namespace allocswap::shim
