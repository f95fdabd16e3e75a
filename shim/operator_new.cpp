// Every operator new. An allocator's own may abort where it should throw.
#include "shim/loaded_object.h"
#include "shim/operators.h"

namespace allocswap::shim {

void* find_runtime_function(const char* name) {
  void* found = nullptr;
  bool passed = false;
  visit_objects([&](const LoadedObject& object) {
    if (passed && object.find(kSetNewHandler) != nullptr) found = object.find(name);
    passed = passed || object.is_this_library();
    return found != nullptr;
  });
  if (found == nullptr) found = find_later(name);
  if (found == nullptr) std::abort();  // With no runtime there is no bad_alloc to throw.
  return found;
}

}  // namespace allocswap::shim

using allocswap::recording::kNew;
using allocswap::recording::kNewArray;
using allocswap::shim::new_object;
using std::align_val_t;
using std::nothrow_t;

// NOLINTBEGIN(misc-new-delete-overloads): the other half is in operator_delete.cpp.
ALLOCSWAP_EXPORT void* operator new(size_t size) { return new_object<kNew>("_Znwm", size); }
ALLOCSWAP_EXPORT void* operator new[](size_t size) { return new_object<kNewArray>("_Znam", size); }
ALLOCSWAP_EXPORT void* operator new(size_t size, const nothrow_t& tag) noexcept {
  return new_object<kNew>("_ZnwmRKSt9nothrow_t", size, &tag);
}
ALLOCSWAP_EXPORT void* operator new[](size_t size, const nothrow_t& tag) noexcept {
  return new_object<kNewArray>("_ZnamRKSt9nothrow_t", size, &tag);
}
ALLOCSWAP_EXPORT void* operator new(size_t size, align_val_t alignment) {
  return new_object<kNew>("_ZnwmSt11align_val_t", size, alignment);
}
ALLOCSWAP_EXPORT void* operator new[](size_t size, align_val_t alignment) {
  return new_object<kNewArray>("_ZnamSt11align_val_t", size, alignment);
}
ALLOCSWAP_EXPORT void* operator new(size_t size, align_val_t alignment, const nothrow_t& tag) noexcept {
  return new_object<kNew>("_ZnwmSt11align_val_tRKSt9nothrow_t", size, alignment, &tag);
}
ALLOCSWAP_EXPORT void* operator new[](size_t size, align_val_t alignment, const nothrow_t& tag) noexcept {
  return new_object<kNewArray>("_ZnamSt11align_val_tRKSt9nothrow_t", size, alignment, &tag);
}
// NOLINTEND(misc-new-delete-overloads)
