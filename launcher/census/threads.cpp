#include "launcher/census/threads.h"

#include <poll.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>

#include "launcher/attach/visit.h"
#include "launcher/system/spawn.h"

namespace allocswap::census {
namespace {

// Each number that follows `label`.
void add_words(std::vector<uint64_t>& words, const std::string& text, std::string_view label) {
  for (size_t at = 0; (at = text.find(label, at)) != std::string::npos;)
    words.push_back(std::strtoull(&text[at += label.size()], nullptr, 16));
}

// Returns the number of threads that it could read. A process of its own stops them, since we are the
// program's parent. It is given up on if a thread is in a transfer that does not end.
size_t add_registers(std::vector<uint64_t>& words, pid_t pid, const std::vector<pid_t>& threads) {
  constexpr int kMillisecondsForEach = 500;
  using Registers = std::array<uint64_t, 64>;
  Pipe pipe = make_pipe();
  const pid_t helper = start_child([&] {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const pid_t thread : threads) {
      const std::vector<uint64_t> values = read_registers(pid, thread);
      Registers registers{};
      std::copy_n(values.begin(), std::min(values.size(), registers.size()), registers.begin());
      if (!values.empty())
        write_all(pipe.write_end.get(), {reinterpret_cast<const char*>(&registers), sizeof registers});
    }
  });
  pipe.write_end.reset();
  size_t count = 0;
  pollfd readable{pipe.read_end.get(), POLLIN, 0};
  for (Registers registers; poll(&readable, 1, kMillisecondsForEach) > 0 &&
                            read(readable.fd, &registers, sizeof registers) == sizeof registers;
       ++count)
    words.insert(words.end(), registers.begin(), registers.end());
  kill(helper, SIGKILL);
  wait_for(helper);
  return count;
}

}  // namespace

Threads read_threads(const Subject& subject) {
  // Those that a call must preserve, and all, on the processor that has most.
  constexpr size_t kRegistersOfWaiting = 12, kRegistersOfRunning = 32;
  constexpr uint64_t kRedZone = 128;
  Threads threads;
  std::vector<pid_t> others;
  const std::string folder = cat("/proc/", subject.pid, "/task/");
  for (const std::string& name : list_directory(folder)) {
    const auto id = static_cast<pid_t>(std::strtol(name.c_str(), nullptr, 10));
    const std::string status = read_file(cat(folder, name, "/status")).value_or("");
    if (contains(status, "\nState:\tZ")) continue;
    // A recorded process knows its threads by their numbers in its own namespace, which end this line.
    const size_t end = status.find('\n', status.find("NSpid:"));
    threads.ids.push_back(end == std::string::npos ? id : std::stoi(status.substr(status.rfind('\t', end))));
    if (threads.ids.back() == subject.leaving_thread()) {
      threads.stack_pointers.push_back(subject.image->leaving_stack);
      continue;
    }
    others.push_back(id);
    // "running", or a call's number and arguments, the stack pointer, and the address of the code.
    std::vector<uint64_t> words;
    add_words(words, read_file(cat(folder, name, "/syscall")).value_or(""), " 0x");
    if (words.size() >= 2) threads.stack_pointers.push_back(words.end()[-2] - kRedZone);
    threads.registers.insert(threads.registers.end(), words.begin(), words.end());
    threads.unread_registers += words.empty() ? kRegistersOfRunning : kRegistersOfWaiting;
  }
  if (subject.leaving_thread() != 0 && !others.empty()) {
    const size_t read = add_registers(threads.registers, subject.pid, others);
    threads.unread_registers = (others.size() - read) * kRegistersOfRunning;
  }
  return threads;
}

std::vector<uint64_t> read_words_in_kernel(pid_t pid) {
  const std::string folder = cat("/proc/", pid);
  std::vector<uint64_t> words;
  for (const std::string& number : list_directory(folder + "/fd")) {
    if (read_link(cat(folder, "/fd/", number)) == "anon_inode:[eventpoll]")
      add_words(words, read_file(cat(folder, "/fdinfo/", number)).value_or(""), " data:");
  }
  // "signal: 14/000055d0c0de0000"
  for (const std::string& line : split(read_file(folder + "/timers").value_or(""), "\n")) {
    if (line.starts_with("signal:")) add_words(words, line, "/");
  }
  return words;
}

}  // namespace allocswap::census
