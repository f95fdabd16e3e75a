// The words of a trial's report.
#include <ctime>
#include <map>

#include "launcher/report/fleet.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

using fleet::Arm;
using fleet::LeftOut;

// "3% less memory (96% interval 1.02 to 1.04)"
std::string describe_figure(const fleet::Figure& figure, std::string_view what) {
  if (!figure.gain) return cat("an unknown amount of ", what);
  const Ratio& gain = *figure.gain;
  const std::string interval = cat(format_confidence(gain.confidence), " interval ", interval_text(gain));
  if (gain.low <= 1 && gain.high >= 1) return cat("no measurably different ", what, " (", interval, ")");
  return cat(format_percent(std::abs(1 - 1 / gain.estimate)), gain.estimate > 1 ? " less " : " more ", what,
             " (gain ", gain_text(gain), "; ", interval, ")");
}

std::string describe_arm(const FleetReport& report, const Arm& arm) {
  Strings parts{describe_figure(arm.cpu, report.name_of_cpu()),
                describe_figure(arm.memory, "memory at equal age")};
  if (report.goal.aim == Knob::kMemory) std::swap(parts[0], parts[1]);
  return cat("Against ", report.fleet.arms[0], ", it takes ", join(parts, ", and "), ".");
}

std::string what_would_settle(const FleetReport& report) {
  const fleet::Judgement& found = report.found;
  const std::string& name = report.fleet.arms[found.open];
  const double age = report.fleet.until - report.fleet.since, times = std::max(found.times_the_starts, 1.25);
  const auto instances = static_cast<double>(report.fleet.instances);
  if (found.is_only_held_back && found.arms[found.open].objection != Arm::kTooYoung)
    return cat("Apart from that, ", name, " is ahead. About ", format_duration(age), " more should tell.");
  if (found.is_only_held_back)
    return cat(name, " is ahead, but should first be seen through a usual life, in about ",
               format_duration(std::max(std::min(found.life, parameters::kDay) - age, age / 4)), ".");
  if (std::isinf(times))
    return cat(name, " and ", report.fleet.arms[0],
               " have too few starts for an interval. Restart the instances, or add some.");
  // Time alone brings nothing where nobody restarts.
  const double by_restarts =
      (times - 1) * static_cast<double>(report.fleet.starts.size()) / instances * found.life;
  const bool restarts = found.life < parameters::kLongestLife;
  return cat("Settling ", name, " needs about ",
             restarts ? cat(format_duration(by_restarts), " more at this pace of restarts, or ") : "",
             format_count(std::ceil((times - 1) * instances)), " more instances",
             restarts ? " for as long as so far." : ", or far fewer if they restart.");
}

std::string headline_of(const FleetReport& report) {
  const fleet::Judgement& found = report.found;
  const Strings& names = report.fleet.arms;
  if (found.choice != 0)
    return cat("Recommended: ", names[found.choice], ". ", describe_arm(report, found.arms[found.choice]));
  if (names.size() == 1) return cat("Cannot tell yet: only ", names[0], " has been seen.");
  if (found.open != 0) return cat("Cannot tell yet. Keep the trial running, or stay on ", names[0], ".");
  const auto is_same = [&](const Arm& arm) { return arm.figure_for(report.goal).verdict == Verdict::kSame; };
  return cat("Recommended: ", names[0], ". ",
             std::all_of(found.arms.begin() + 1, found.arms.end(), is_same)
                 ? cat("The arms are the same, to within ", format_percent(report.goal.precision), ".")
                 : "No other arm is worth a swap.");
}

}  // namespace

std::string format_date(double seconds) {
  const auto whole = static_cast<time_t>(seconds);
  tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&whole, &parts))};
}

std::string describe(const LeftOut& left_out) {
  switch (left_out.reason) {
    case LeftOut::kForeign:
      return cat("a start drew ", left_out.arm, " but ran on ", left_out.allocator);
    case LeftOut::kNoWorkSeries:
      return "no series of --work belongs to it";
    case LeftOut::kIdle:
      return cat("a start on ", left_out.arm, " stopped working, and counts as ended there");
    default:
      return "it never lasted a whole window, and so counts only in the restarts";
  }
}

std::string FleetReport::objection_to(size_t index) const {
  const Arm &arm = found.arms[index], &baseline = found.arms[0];
  const char* unproven = arm.is_in_doubt ? ", which may yet prove to be chance" : "";
  switch (arm.objection) {
    case Arm::kNotSwapped:
      return cat("another allocator served ", arm.foreign_starts, " of its ", plural(arm.starts, "start"));
    case Arm::kDies:
      return cat("its starts last ", format_duration(parameters::kDay / arm.restarts_a_day()),
                 " on average, and those of ", fleet.arms[0], " ",
                 baseline.ends > 0 ? format_duration(parameters::kDay / baseline.restarts_a_day())
                                   : "have not ended",
                 unproven);
    case Arm::kMissing:
      return cat("it was seen in ", plural(arm.starts, "start"), " where its share is ",
                 format_count(arm.intended_starts), ", as if some die before their first scrape", unproven);
    case Arm::kGrows:
      return cat("its memory keeps growing, by ", format_bytes(arm.growth.value_or(Mean{}).value), " an hour",
                 unproven);
    case Arm::kSlowdown:
      return cat("it takes more CPU time than --max-slowdown allows", unproven);
    case Arm::kCostsMemory:
      return cat("its gain is not worth what it costs in memory", unproven);
    default:
      return "";
  }
}

Answer FleetReport::answer() const {
  Answer answer{headline_of(*this), {}, {}, {}};
  const auto say = [&](const auto&... parts) { answer.findings.push_back(cat(parts...)); };
  const std::string& choice = fleet.arms[found.choice];
  if (found.choice != 0) {
    answer.commands = {cat("allocswap --backend ", shell_quote(choice), " -- COMMAND")};
    say("Put the service's own command in place of COMMAND.");
  }
  for (size_t index = 1; index < found.arms.size(); ++index) {
    const Arm& arm = found.arms[index];
    const bool matters = arm.objection <= Arm::kMissing || arm.figure_for(goal).verdict == Verdict::kFaster;
    const bool is_lean =
        goal.aim == Knob::kSpeed && index != found.choice && arm.objection == Arm::kNone &&
        arm.memory.verdict == Verdict::kFaster &&
        arm.memory.level < (1 - 2 * parameters::kToleranceOfMemory) * found.arms[found.choice].memory.level;
    if (is_lean)
      say(fleet.arms[index], " takes ", describe_figure(arm.memory, cat("memory than ", fleet.arms[0])),
          ". --goal memory judges by that.");
    if (matters && !objection_to(index).empty())
      say(fleet.arms[index], " is not recommended, since ", objection_to(index), ".");
  }
  if (found.open != 0) say(what_would_settle(*this));
  if (found.open != 0 && 2 * found.crossed_hosts < fleet.hosts)
    say(found.crossed_hosts == 0 ? "None" : cat("Only ", found.crossed_hosts), " of ",
        plural(fleet.hosts, "host"),
        " have had more than one arm, so the differences between hosts still widen the intervals. Each "
        "restart helps. Where instances move between machines, give --host-label.");
  if (!fleet.has_work)
    say("Without --work, this compares CPU time as it stands. Uneven load then widens the intervals, and a "
        "balancer that gives a faster instance more work hides its gain.");
  if (found.choice != 0 && fleet.until - fleet.since < parameters::kDay)
    say("The trial has seen only ", format_duration(fleet.until - fleet.since),
        " of traffic, and nothing that takes longer to show.");
  say("Latency has not been checked: look at your own dashboards before you deploy.");
  if (found.open == 0 && fleet.arms.size() > 1) {
    answer.next = found.choice == 0 ? "Next: take --split and --listen out of the service's command."
                  : contains(choice, "+direct")
                      ? "Next: deploy the line above in place of --split and --listen."
                      : cat("Next: deploy that line in place of --split and --listen, or the variables that "
                            "'allocswap env --backend ",
                            choice, "' prints.");
    return answer;
  }
  Strings words = next_look;
  words.insert(words.end(), {"--since", format_date(fleet.since)});
  answer.next =
      "Next: look again as often as you like. The intervals hold while the trial's start stays the same:";
  answer.next_command = shell_join(words);
  return answer;
}

std::vector<Remark> FleetReport::remarks() const {
  constexpr size_t kMostNames = 4;
  std::vector<Remark> remarks{{cat(plural(fleet.starts.size(), "start"), " on ", plural(fleet.hosts, "host"),
                                   ", from ", format_date(fleet.since), " to ", format_date(fleet.until),
                                   ". Arms are compared within windows of ", format_duration(fleet.window),
                                   ", at equal ", fleet.has_work ? "load and " : "", "age.")}};
  if (std::all_of(fleet.starts.begin(), fleet.starts.end(),
                  [](const fleet::Start& start) { return start.list == 0; }))
    remarks.push_back(
        {"Without the further series of --split, an arm that dies before its first scrape, or that runs on "
         "another allocator, goes unnoticed."});
  if (!found.arms[0].growth && found.arms[0].ends >= parameters::kEndsOfShortLives)
    remarks.push_back({"The starts are too short to show whether their memory grows."});
  std::map<std::string, Strings> by_reason;
  for (const LeftOut& left_out : fleet.left_out) {
    Strings& names = by_reason[describe(left_out)];
    if (names.empty() || names.back() != left_out.instance) names.push_back(left_out.instance);
  }
  for (auto& [reason, names] : by_reason) {
    const size_t more = names.size() - std::min(names.size(), kMostNames);
    names.resize(names.size() - more);
    remarks.push_back({cat("Left out, since ", reason, ": ", join(names, ", "),
                           more > 0 ? cat(", and ", more, " more that --export-json lists") : "", ".")});
  }
  for (const std::string& warning : fleet.warnings) remarks.push_back({cat("The server says: ", warning)});
  return remarks;
}

}  // namespace allocswap
