// What the test programs must know of the processor.
#pragma once

#include <ucontext.h>

#include <string_view>

#include "processor/processor.h"

#if defined(__x86_64__)

// A function with a frame pointer, which calls its argument.
// push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
inline constexpr std::string_view kCallingCode = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";

inline void set_frame_pointer(ucontext_t& context, void* frame) {
  context.uc_mcontext.gregs[REG_RBP] = reinterpret_cast<greg_t>(frame);
}

// The body of a function that calls its argument. Only another register tells where its frame ends.
#define CALL_FROM_ODD_FRAME                                                                      \
  "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"                                   \
  "push %rbp; .cfi_def_cfa_offset 24; .cfi_offset %rbp, -24\n"                                   \
  "mov %rsp, %rbx; .cfi_def_cfa_register %rbx; xor %ebp, %ebp; sub $200, %rsp; and $-64, %rsp\n" \
  "call *%rdi; mov %rbx, %rsp; pop %rbp; pop %rbx; ret\n"

#elif defined(__aarch64__)

// stp x29, x30, [sp, #-48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #48; ret
inline constexpr std::string_view kCallingCode{
    "\xfd\x7b\xbd\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc3\xa8\xc0\x03\x5f\xd6", 20};

inline void set_frame_pointer(ucontext_t& context, void* frame) {
  context.uc_mcontext.regs[29] = reinterpret_cast<uintptr_t>(frame);
}

#define CALL_FROM_ODD_FRAME                                                                       \
  "stp x29, x30, [sp, #-32]!; .cfi_def_cfa_offset 32; .cfi_offset 29, -32; .cfi_offset 30, -24\n" \
  "str x19, [sp, #16]; .cfi_offset 19, -16\n"                                                     \
  "mov x19, sp; .cfi_def_cfa_register 19; mov x29, #0; sub sp, sp, #208\n"                        \
  "blr x0; mov sp, x19; ldr x19, [sp, #16]; ldp x29, x30, [sp], #32; ret\n"

#else

inline constexpr std::string_view kCallingCode = "";
inline void set_frame_pointer(ucontext_t& /*context*/, void* /*frame*/) {}

#endif
