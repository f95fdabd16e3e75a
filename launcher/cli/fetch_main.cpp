// allocswap-fetch: makes the one GET that stdin describes, and prints the status on a line, and then the
// body. With exit status 1, its last line is why it failed.
//
// As a process of its own it has a hard limit of time and memory, whatever the server sends or withholds.

#include <csignal>

#include <httplib.h>

#include "support/file.h"
#include "support/json.h"
#include "support/own_limits.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

std::string describe(httplib::Error error) {
  if (error == httplib::Error::SSLServerVerification)
    return "its certificate is not trusted, or is for another name; SSL_CERT_FILE can name its authority";
  if (error == httplib::Error::SSLConnection) return "it does not speak TLS; try http://";
  if (error == httplib::Error::Connection) return "no connection could be made; check the host and the port";
  return cat("the connection failed (", httplib::to_string(error),
             "); check the address, and whether it needs https://");
}

std::string fetch() {
  constexpr time_t kSecondsToConnect = 10;
  const Json request = Json::parse(read_all(STDIN_FILENO).value_or(""));
  const unsigned seconds = request.at("seconds");
  limit_this_process(seconds, 64 * kMiB);
  std::signal(SIGPIPE, SIG_IGN);
  httplib::Client client(request.at("origin").get<std::string>());
  client.set_connection_timeout(kSecondsToConnect);
  client.set_read_timeout(seconds + 1);
  httplib::Params parameters;
  httplib::Headers headers;
  for (const auto& [name, value] : request.at("parameters").items()) parameters.emplace(name, value);
  for (const auto& [name, value] : request.at("headers").items()) headers.emplace(name, value);
  const httplib::Result result = client.Get(
      httplib::append_query_params(request.at("path").get<std::string>(), parameters), headers,
      [](const httplib::Response& response) { return write_all(STDOUT_FILENO, cat(response.status, "\n")); },
      [](const char* bytes, size_t size) {
        return write_all(STDOUT_FILENO, {bytes, size});
      });
  return result ? "" : describe(result.error());
}

}  // namespace
}  // namespace allocswap

int main() {
  std::string failure;
  try {
    failure = allocswap::fetch();
  } catch (const std::bad_alloc&) {
    failure = "its headers are too large; check the address";
  } catch (const std::exception&) {
    failure = "its answer is not HTTP; check the address";
  }
  if (!failure.empty()) allocswap::write_all(STDOUT_FILENO, "\n" + failure);
  return failure.empty() ? 0 : 1;
}
