// An HTTP server on loopback, with a thread for each connection: server PORT [NAME=NUMBER]...
//   extra     percent more CPU time on each request
//   burst     MiB of small blocks that every 64th request builds and frees, but for its last block
//   leak      bytes that each request leaks
//   status    of each answer
//   die       on this request
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

std::map<std::string, long> settings{{"extra", 0}, {"burst", 0}, {"leak", 0}, {"status", 200}, {"die", 0}};
std::atomic<long> requests;
std::mutex mutex;
std::deque<std::string> kept, leaked;

double thread_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

// Bursts take turns, so only one is ever live. But on glibc, each pins the arena of its thread.
void burst() {
  constexpr size_t kBlock = 1000, kMostKept = 256;
  const std::scoped_lock lock(mutex);
  std::vector<std::string> blocks((settings.at("burst") << 20) / kBlock, std::string(kBlock, 'x'));
  kept.push_back(std::move(blocks.back()));
  if (kept.size() > kMostKept) kept.pop_front();
}

std::string answer() {
  const long number = ++requests;
  if (number == settings.at("die")) std::abort();
  if (settings.at("burst") > 0 && number % 64 == 0) burst();
  if (settings.at("leak") > 0) {
    const std::scoped_lock lock(mutex);
    leaked.emplace_back(settings.at("leak"), 'x');
  }
  std::map<std::string, std::string> fields;
  for (int index = 0; index < 200; ++index)
    fields["a field with the number " + std::to_string(index * 7919 % 1000)].assign(20 + index, 'x');
  const std::string& body = fields.begin()->second;
  return "HTTP/1.1 " + std::to_string(settings.at("status")) +
         " Done\r\nConnection: keep-alive\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
         body;
}

// The extra time is a share of all that the thread has used, with its system calls.
void serve(int connection) {
  const double extra = static_cast<double>(settings.at("extra")) / 100;
  double spun = 0;
  std::array<char, 4096> request{};
  for (int served = 1; read(connection, request.data(), request.size()) > 0; ++served) {
    const std::string text = answer();
    if (write(connection, text.data(), text.size()) < 0) break;
    if (served % 16 != 0) continue;
    const double start = thread_seconds();
    const double end = start + extra * (start - spun) - spun;
    double time = start;
    while (time < end) time = thread_seconds();
    spun += time - start;
  }
  close(connection);
}

}  // namespace

int main(int count, char** arguments) {
  for (int index = 2; index < count; ++index) {
    const std::string word = arguments[index];
    settings.at(word.substr(0, word.find('='))) = std::stol(word.substr(word.find('=') + 1));
  }
  std::signal(SIGPIPE, SIG_IGN);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const sockaddr_in address{AF_INET, htons(std::stoi(arguments[1])), {htonl(INADDR_LOOPBACK)}, {}};
  const int yes = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener, 128) != 0) {
    std::perror("server");
    return 1;
  }
  for (int connection = 0; (connection = accept(listener, nullptr, nullptr)) >= 0;)
    std::thread(serve, connection).detach();
  return 1;
}
