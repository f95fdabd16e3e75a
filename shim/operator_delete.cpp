// Every operator delete. A backend's own would bypass a program that replaces only the plain form.
#include "shim/operators.h"

using allocswap::recording::kDelete;
using allocswap::recording::kDeleteArray;
using allocswap::shim::delete_object;
using std::align_val_t;
using std::nothrow_t;

// NOLINTBEGIN(misc-new-delete-overloads): the other half is in operator_new.cpp.
ALLOCSWAP_EXPORT void operator delete(void* block) noexcept { delete_object<kDelete>("_ZdlPv", block); }
ALLOCSWAP_EXPORT void operator delete[](void* block) noexcept {
  delete_object<kDeleteArray>("_ZdaPv", block);
}
ALLOCSWAP_EXPORT void operator delete(void* block, size_t size) noexcept {
  delete_object<kDelete>("_ZdlPvm", block, size);
}
ALLOCSWAP_EXPORT void operator delete[](void* block, size_t size) noexcept {
  delete_object<kDeleteArray>("_ZdaPvm", block, size);
}
ALLOCSWAP_EXPORT void operator delete(void* block, const nothrow_t& tag) noexcept {
  delete_object<kDelete>("_ZdlPvRKSt9nothrow_t", block, &tag);
}
ALLOCSWAP_EXPORT void operator delete[](void* block, const nothrow_t& tag) noexcept {
  delete_object<kDeleteArray>("_ZdaPvRKSt9nothrow_t", block, &tag);
}
ALLOCSWAP_EXPORT void operator delete(void* block, align_val_t alignment) noexcept {
  delete_object<kDelete>("_ZdlPvSt11align_val_t", block, alignment);
}
ALLOCSWAP_EXPORT void operator delete[](void* block, align_val_t alignment) noexcept {
  delete_object<kDeleteArray>("_ZdaPvSt11align_val_t", block, alignment);
}
ALLOCSWAP_EXPORT void operator delete(void* block, size_t size, align_val_t alignment) noexcept {
  delete_object<kDelete>("_ZdlPvmSt11align_val_t", block, size, alignment);
}
ALLOCSWAP_EXPORT void operator delete[](void* block, size_t size, align_val_t alignment) noexcept {
  delete_object<kDeleteArray>("_ZdaPvmSt11align_val_t", block, size, alignment);
}
ALLOCSWAP_EXPORT void operator delete(void* block, align_val_t alignment, const nothrow_t& tag) noexcept {
  delete_object<kDelete>("_ZdlPvSt11align_val_tRKSt9nothrow_t", block, alignment, &tag);
}
ALLOCSWAP_EXPORT void operator delete[](void* block, align_val_t alignment, const nothrow_t& tag) noexcept {
  delete_object<kDeleteArray>("_ZdaPvSt11align_val_tRKSt9nothrow_t", block, alignment, &tag);
}
// NOLINTEND(misc-new-delete-overloads)
