#include "launcher/census/threads.h"

#include <sys/syscall.h>

#include <cstdlib>

#include "launcher/attach/system_calls.h"
#include "launcher/attach/visit.h"

namespace allocswap::census {
namespace {

// Each number that follows `label`.
void add_words(std::vector<uint64_t>& words, const std::string& text, std::string_view label) {
  for (size_t at = 0; (at = text.find(label, at)) != std::string::npos;)
    words.push_back(std::strtoull(&text[at += label.size()], nullptr, 16));
}

}  // namespace

Threads read_threads(const Subject& subject) {
  // Those that a call must preserve, and all, on the processor that has most.
  constexpr size_t kRegistersOfWaiting = 12, kRegistersOfRunning = 32;
  constexpr uint64_t kRedZone = 128;
  Threads threads;
  const std::string folder = cat("/proc/", subject.pid, "/task/");
  for (const std::string& name : list_directory(folder)) {
    const auto id = static_cast<pid_t>(std::strtol(name.c_str(), nullptr, 10));
    // A recorded process knows its threads by their numbers in its own namespace.
    const Strings numbers = status_field(id, "NSpid");
    threads.ids.push_back(numbers.empty() ? id : std::stoi(numbers.back()));
    if (threads.ids.back() == subject.leaving_thread()) {
      threads.stack_pointers.push_back(subject.image->leaving_stack);
      continue;
    }
    // "running", or a call's number and arguments, the stack pointer, and the address of the code.
    const std::string call = read_file(cat(folder, name, "/syscall")).value_or("");
    std::vector<uint64_t> words;
    add_words(words, call, " 0x");
    if (words.size() >= 2) threads.stack_pointers.push_back(words.end()[-2] - kRedZone);
    threads.registers.insert(threads.registers.end(), words.begin(), words.end());
    // To stop a transfer would oblige us to see it through.
    const bool may_stop = subject.leaving_thread() != 0 &&
                          (words.empty() || !is_among(std::strtol(call.c_str(), nullptr, 10),
                                                      {SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg,
                                                       SYS_sendfile, SYS_recvfrom, SYS_recvmsg}));
    const std::vector<uint64_t> registers =
        may_stop ? read_registers(subject.pid, id) : std::vector<uint64_t>();
    threads.registers.insert(threads.registers.end(), registers.begin(), registers.end());
    if (registers.empty())
      threads.unread_registers += words.empty() ? kRegistersOfRunning : kRegistersOfWaiting;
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
