#include "tests/browser.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <map>

#include "launcher/system/environment.h"
#include "launcher/system/search.h"
#include "launcher/system/spawn.h"

namespace allocswap::testing {

Browser::Browser(const std::string& file, int width) {
  const auto headless = try_find_program("chromium-headless-shell");
  if (!headless) require_programs({"chromium"});
  Command command{
      headless ? *headless : find_program("chromium"),
      {"chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
       "--disable-component-update", "--user-data-dir=browser", "--remote-debugging-pipe"},
      Environment::inherited().entries()};
  if (geteuid() == 0) command.arguments.emplace_back("--no-sandbox");
  pid_ = start_child([&] {
    setpgid(0, 0);
    const int input = fcntl(commands_.read_end.get(), F_DUPFD_CLOEXEC, 5),
              output = fcntl(replies_.write_end.get(), F_DUPFD_CLOEXEC, 5);
    dup2(input, 3);
    dup2(output, 4);
    dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    execute(command);
  });
  replies_.write_end.reset();
  const Json target = call("Target.createTarget", {{"url", "about:blank"}});
  session_ =
      call("Target.attachToTarget", {{"targetId", target["targetId"]}, {"flatten", true}})["sessionId"];
  call("Page.enable");
  call("Runtime.enable");
  resize(width);
  open(file);
}

Browser::~Browser() {
  killpg(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

Json Browser::next_message() {
  constexpr int kPatience = 120'000;
  std::array<char, 65536> block;
  while (unread_.find('\0') == std::string::npos) {
    pollfd reply{replies_.read_end.get(), POLLIN, 0};
    const ssize_t size = poll(&reply, 1, kPatience) > 0 ? read(reply.fd, block.data(), block.size()) : 0;
    if (size <= 0) fail("the browser does not answer");
    unread_.append(block.data(), size);
  }
  Json message = Json::parse(unread_.c_str());
  unread_.erase(0, unread_.find('\0') + 1);
  has_loaded_ = has_loaded_ || message["method"] == "Page.loadEventFired";
  if (message["method"] == "Runtime.exceptionThrown") FAIL_CHECK(message.dump());
  return message;
}

Json Browser::call(const std::string& method, const Json& parameters) {
  Json request{{"id", ++last_call_}, {"method", method}, {"params", parameters}};
  if (!session_.empty()) request["sessionId"] = session_;
  write_all(commands_.write_end.get(), request.dump() + '\0');
  Json reply;
  while (reply["id"] != last_call_) reply = next_message();
  if (reply.contains("error") || reply["result"].contains("exceptionDetails"))
    fail(method, ": ", reply.dump());
  return reply["result"];
}

// A profile's page unpacks its stacks after it has loaded.
void Browser::load(const std::string& method, const Json& parameters) {
  evaluate("");  // Any news of an earlier load comes before this answer.
  has_loaded_ = false;
  call(method, parameters);
  while (!has_loaded_) next_message();
  evaluate("if (typeof page !== 'undefined') await page;");
}

// A new fragment alone would load nothing.
void Browser::open(const std::string& file) {
  load("Page.navigate",
       {{"url", cat("file://", std::filesystem::current_path().string(), "/", file.substr(0, file.find('#')),
                    "?", last_call_, file.substr(std::min(file.find('#'), file.size())))}});
}

void Browser::reload() { load("Page.reload", Json::object()); }

void Browser::go_back() {
  evaluate("await new Promise((done) => { addEventListener('popstate', done); history.back(); });");
}

void Browser::resize(int width) {
  call("Emulation.setDeviceMetricsOverride",
       {{"width", width}, {"height", 800}, {"deviceScaleFactor", 1}, {"mobile", false}});
}

Json Browser::evaluate(const std::string& script) {
  return call("Runtime.evaluate", {{"expression", cat("(async () => {", script, "})()")},
                                   {"awaitPromise", true},
                                   {"returnByValue", true}})["result"]["value"];
}

void Browser::press(const std::string& key) {
  const std::map<std::string, int> codes{{"Enter", 13},   {"Escape", 27},     {"ArrowLeft", 37},
                                         {"ArrowUp", 38}, {"ArrowRight", 39}, {"ArrowDown", 40}};
  for (const char* type : {"keyDown", "keyUp"})
    call("Input.dispatchKeyEvent", {{"type", type},
                                    {"key", key},
                                    {"windowsVirtualKeyCode", codes.at(key)},
                                    {"text", key == "Enter" ? "\r" : ""}});
}

void Browser::type(const std::string& text) {
  for (const char letter : text) call("Input.insertText", {{"text", std::string(1, letter)}});
}

void Browser::drag(const std::string& element, double from, double to) {
  const Json box = evaluate(cat("const element = ", element, R"js(;
    element.scrollIntoView({block: 'center'});
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    return element.getBoundingClientRect().toJSON();)js"));
  for (const auto& [type, share] :
       {std::pair("mousePressed", from), {"mouseMoved", to}, {"mouseReleased", to}}) {
    call("Input.dispatchMouseEvent", {{"type", type},
                                      {"button", "left"},
                                      {"clickCount", 1},
                                      {"x", box["x"].get<double>() + share * box["width"].get<double>()},
                                      {"y", box["y"].get<double>() + box["height"].get<double>() / 2}});
  }
}

}  // namespace allocswap::testing
