#include "kernel/call_filter.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include <random>

#include "launcher/system/spawn.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

// It lets every call through but getppid, which fails with an error that is worked out from the arguments.
std::vector<sock_filter> random_filter(std::mt19937& random) {
  const auto any = [&](std::initializer_list<int> codes) { return codes.begin()[random() % codes.size()]; };
  const auto rule = [](int code, uint64_t constant, uint64_t if_true = 0, uint64_t if_false = 0) {
    return sock_filter{static_cast<uint16_t>(code), static_cast<uint8_t>(if_true),
                       static_cast<uint8_t>(if_false), static_cast<uint32_t>(constant)};
  };
  std::vector rules{rule(BPF_LD | BPF_ABS, 0), rule(BPF_JMP | BPF_JEQ, SYS_getppid, 1),
                    rule(BPF_RET, SECCOMP_RET_ALLOW), rule(BPF_ST, 0), rule(BPF_STX, 1)};
  for (size_t left = 30; left-- > 0;) {
    const int source = any({BPF_K, BPF_X});
    const std::array choices{
        rule(BPF_LD | BPF_ABS, any({4, 16, 20, 24, 36, 56, 60})),
        rule(any({BPF_LD, BPF_LDX}) | any({BPF_IMM, BPF_MEM, BPF_LEN}), random() % 2),
        rule(any({BPF_ST, BPF_STX}), random() % 2),
        rule(BPF_MISC | any({BPF_TAX, BPF_TXA}), 0),
        rule(BPF_ALU | any({BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR}) | source, random()),
        rule(BPF_ALU | any({BPF_DIV, BPF_LSH, BPF_RSH, BPF_NEG}), 1 + random() % 8),
        rule(BPF_JMP | any({BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET}) | source, random(),
             random() % 3 % (left + 1), random() % 3 % (left + 1)),
        rule(BPF_JMP | BPF_JA, random() % 2 % (left + 1))};
    rules.push_back(choices[random() % choices.size()]);
  }
  rules.insert(rules.end(), {rule(BPF_ALU | BPF_AND, 0x7f), rule(BPF_ALU | BPF_ADD, SECCOMP_RET_ERRNO + 1),
                             rule(BPF_RET | BPF_A, 0)});
  return rules;
}

}  // namespace

TEST_CASE("call filter: we work out the same verdict as the kernel") {
  require_filters();
  std::mt19937 random(1);
  for (int round = 0; round < 400; ++round) {
    std::vector<sock_filter> rules = random_filter(random);
    SystemCall call{SYS_getppid};
    for (long& argument : call.arguments) argument = static_cast<long>(random() << 32 | random());
    const int status = wait_for(start_child([&] {
      const sock_fprog program{static_cast<uint16_t>(rules.size()), rules.data()};
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
      if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) _exit(255);
      std::apply([](auto... arguments) { syscall(SYS_getppid, arguments...); }, call.arguments);
      _exit(errno);
    }));
    CHECK(verdict_on(call, rules) == (SECCOMP_RET_ERRNO | exit_code_of(status)));
  }
}

}  // namespace allocswap::testing
