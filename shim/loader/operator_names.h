// The one list of C++'s operators new and delete. A mangled name says all that there is to know of each.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

// clang-format off
#define ALLOCSWAP_FOR_EACH_OPERATOR(DO) \
  DO(_Znwm) DO(_ZnwmRKSt9nothrow_t) DO(_ZnwmSt11align_val_t) DO(_ZnwmSt11align_val_tRKSt9nothrow_t) \
  DO(_Znam) DO(_ZnamRKSt9nothrow_t) DO(_ZnamSt11align_val_t) DO(_ZnamSt11align_val_tRKSt9nothrow_t) \
  DO(_ZdlPv) DO(_ZdlPvRKSt9nothrow_t) DO(_ZdlPvSt11align_val_t) DO(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
  DO(_ZdaPv) DO(_ZdaPvRKSt9nothrow_t) DO(_ZdaPvSt11align_val_t) DO(_ZdaPvSt11align_val_tRKSt9nothrow_t) \
  DO(_ZdlPvm) DO(_ZdlPvmSt11align_val_t) DO(_ZdaPvm) DO(_ZdaPvmSt11align_val_t)
// clang-format on

namespace allocswap::shim {

// An argument of an operator, which has at most three. Each is a number or a pointer.
using Word = uintptr_t;

struct Operator {
  const char* name;
  bool is_new = std::string_view(name).starts_with("_Zn");
  bool is_array = name[3] == 'a';
  bool is_sized = !is_new && name[6] == 'm';
  bool is_aligned = std::string_view(name).find("align") != std::string_view::npos;
  bool is_nothrow = std::string_view(name).ends_with("nothrow_t");
};

#define ALLOCSWAP_LIST_OPERATOR(NAME) Operator{#NAME},
inline constexpr std::array kOperators{ALLOCSWAP_FOR_EACH_OPERATOR(ALLOCSWAP_LIST_OPERATOR)};

// The others are built on these. A program that defines one has operators of its own, which must not meet the
// backend's.
inline constexpr auto kBasicOperators = [] {
  std::array<const char*, 8> names{};
  for (auto* next = names.begin(); const Operator& each : kOperators) {
    if (!each.is_sized && !each.is_nothrow) *next++ = each.name;
  }
  return names;
}();

}  // namespace allocswap::shim
