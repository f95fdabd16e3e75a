// Each type lists its fields once, for writing and for reading. A field at its default is left out, and an
// enumerator is saved as its number: so neither may change, and new ones go at the end.
#include "launcher/report/saved_rounds.h"

#include <xxhash.h>

#include "support/error.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr int kVersionOfRounds = 1;
constexpr size_t kLargestExport = 512 * kMiB;

template <typename Struct, typename Member>
struct Field {
  const char* name;
  Member Struct::*member;
};

template <typename Struct, typename Member>
constexpr Field<Struct, Member> field(const char* name, Member Struct::*member) {
  return {name, member};
}

template <typename T>
constexpr auto kFields = nullptr;

template <>
constexpr auto kFields<Curve> = std::tuple{field("seconds", &Curve::seconds), field("bytes", &Curve::bytes)};
template <>
constexpr auto kFields<MemoryHistory> =
    std::tuple{field("curve", &MemoryHistory::curve), field("load_start", &MemoryHistory::load_start),
               field("load_end", &MemoryHistory::load_end), field("ending", &MemoryHistory::ending),
               field("is_soak", &MemoryHistory::is_soak)};
template <>
constexpr auto kFields<ResourceUse> = std::tuple{field("user", &ResourceUse::user_seconds),
                                                 field("system", &ResourceUse::system_seconds),
                                                 field("minor_faults", &ResourceUse::minor_faults),
                                                 field("major_faults", &ResourceUse::major_faults),
                                                 field("peak_bytes", &ResourceUse::peak_resident_bytes),
                                                 field("huge_page_share", &ResourceUse::huge_page_share)};
template <>
constexpr auto kFields<LoadReport> = std::tuple{field("tool", &LoadReport::tool),
                                                field("requests", &LoadReport::requests),
                                                field("errors", &LoadReport::errors),
                                                field("throughput", &LoadReport::throughput),
                                                field("mean_latency", &LoadReport::mean_latency),
                                                field("tail_latency", &LoadReport::tail_latency)};
template <>
constexpr auto kFields<RunResult> = std::tuple{field("seconds", &RunResult::seconds),
                                               field("use", &RunResult::use),
                                               field("mean_bytes", &RunResult::mean_bytes),
                                               field("held_bytes", &RunResult::held_bytes),
                                               field("metrics", &RunResult::metrics),
                                               field("history", &RunResult::history),
                                               field("load", &RunResult::load),
                                               field("whole_loads", &RunResult::whole_loads),
                                               field("cpu_under_load", &RunResult::cpu_seconds_under_load),
                                               field("wait_status", &RunResult::wait_status),
                                               field("idle_share", &RunResult::idle_share),
                                               field("processes", &RunResult::most_processes),
                                               field("left_running", &RunResult::left_running),
                                               field("served_by", &RunResult::served_by),
                                               field("parts", &RunResult::parts)};
template <>
constexpr auto kFields<RunFailure> =
    std::tuple{field("kind", &RunFailure::kind), field("wait_status", &RunFailure::wait_status),
               field("seconds", &RunFailure::seconds), field("metric", &RunFailure::metric),
               field("errors", &RunFailure::errors)};
template <>
constexpr auto kFields<Obstacle> =
    std::tuple{field("kind", &Obstacle::kind), field("program", &Obstacle::program),
               field("allocator", &Obstacle::allocator), field("symbol", &Obstacle::symbol)};
template <>
constexpr auto kFields<SideEffect> = std::tuple{field("kind", &SideEffect::kind)};
template <>
constexpr auto kFields<ScheduleReason> =
    std::tuple{field("kind", &ScheduleReason::kind), field("variant", &ScheduleReason::variant),
               field("effect", &ScheduleReason::effect), field("faults_alone", &ScheduleReason::faults_alone),
               field("faults_in_lockstep", &ScheduleReason::faults_in_lockstep)};
template <>
constexpr auto kFields<Sample> = std::tuple{field("variant", &Sample::variant), field("run", &Sample::run)};

template <>
constexpr auto kFields<Proved> = std::tuple{field("variant", &Proved::variant), field("run", &Proved::run)};
template <>
constexpr auto kFields<Disqualified> =
    std::tuple{field("variant", &Disqualified::variant), field("failure", &Disqualified::failure),
               field("obstacle", &Disqualified::obstacle), field("differing", &Disqualified::differing),
               field("log", &Disqualified::log)};
template <>
constexpr auto kFields<ScheduleChanged> =
    std::tuple{field("reason", &ScheduleChanged::reason), field("schedule", &ScheduleChanged::schedule),
               field("largest_group", &ScheduleChanged::largest_group)};
template <>
constexpr auto kFields<Round> =
    std::tuple{field("purpose", &Round::purpose), field("samples", &Round::samples),
               field("group", &Round::group), field("groups", &Round::groups)};
template <>
constexpr auto kFields<ScreenEnded> = std::tuple{field("table", &ScreenEnded::table)};
template <>
constexpr auto kFields<DuelEntered> = std::tuple{field("variant", &DuelEntered::variant)};
template <>
constexpr auto kFields<Retired> =
    std::tuple{field("settled", &Retired::settled), field("clearly_behind", &Retired::clearly_behind)};
template <>
constexpr auto kFields<Resumed> = std::tuple<>{};
template <>
constexpr auto kFields<Quirks> = std::tuple{field("varying_outputs", &Quirks::varying_outputs),
                                            field("status_varies", &Quirks::status_varies),
                                            field("page_lengths_vary", &Quirks::page_lengths_vary),
                                            field("has_load_errors", &Quirks::has_load_errors)};

// The events that are saved, under their names.
const std::vector<std::pair<std::string, Event>>& saved_kinds() {
  static const std::vector<std::pair<std::string, Event>> kinds{
      {"proved", Proved{}},   {"disqualified", Disqualified{}}, {"schedule", ScheduleChanged{}},
      {"round", Round{}},     {"screen_ended", ScreenEnded{}},  {"duel", DuelEntered{}},
      {"retired", Retired{}}, {"resumed", Resumed{}},           {"quirks", Quirks{}}};
  return kinds;
}

template <typename T>
concept HasFields = !std::is_null_pointer_v<decltype(kFields<T>)>;
template <typename T>
concept MayBeEmpty = requires(T value) {
  value.reset();
};
template <typename T>
concept List = std::is_same_v<T, std::vector<typename T::value_type>>;

template <typename T>
T blank() {
  if constexpr (std::is_same_v<T, Obstacle>) {
    return {Obstacle::kNone};
  } else {
    return T{};
  }
}

template <typename T>
Json encode(const T& value) {
  Json json;
  if constexpr (HasFields<T>) {
    static const T usual = blank<T>();
    json = Json::object();
    const auto add = [&](const auto& each) {
      if (Json own = encode(value.*each.member); own != encode(usual.*each.member))
        json[each.name] = std::move(own);
    };
    std::apply([&](const auto&... each) { (add(each), ...); }, kFields<T>);
  } else if constexpr (MayBeEmpty<T>) {
    if (value) json = encode(*value);
  } else if constexpr (List<T>) {
    json = Json::array();
    for (const auto& item : value) json.push_back(encode(item));
  } else if constexpr (std::is_floating_point_v<T>) {
    if (std::isfinite(value)) json = value;
  } else {
    json = value;
  }
  return json;
}

template <typename T>
T decode(const Json& json) {
  T value = blank<T>();
  if constexpr (HasFields<T>) {
    const auto take = [&]<typename Member>(const Field<T, Member>& each) {
      if (json.contains(each.name)) value.*each.member = decode<Member>(json[each.name]);
    };
    std::apply([&](const auto&... each) { (take(each), ...); }, kFields<T>);
  } else if constexpr (std::is_same_v<T, std::shared_ptr<const MemoryHistory>>) {
    value = std::make_shared<MemoryHistory>(decode<MemoryHistory>(json));
  } else if constexpr (MayBeEmpty<T>) {
    value = decode<typename T::value_type>(json);
  } else if constexpr (List<T>) {
    for (const Json& item : json) value.push_back(decode<typename T::value_type>(item));
  } else if constexpr (std::is_floating_point_v<T>) {
    value = json.is_null() ? NAN : json.get<T>();
  } else {
    value = json.get<T>();
  }
  return value;
}

Json events_json(std::span<const Event> events) {
  Json list = Json::array();
  for (const Event& event : events) {
    for (const auto& [name, kind] : saved_kinds()) {
      if (kind.index() != event.index()) continue;
      std::visit(
          [&, &key = name]<typename T>(const T& each) {
            if constexpr (HasFields<T>) list.push_back({{key, encode(each)}});
          },
          event);
    }
  }
  return list;
}

Event event_of(const Json& json) {
  for (const auto& [name, kind] : saved_kinds()) {
    if (!json.contains(name)) continue;
    return std::visit(
        [&, &fields = json[name]]<typename T>(const T& each) -> Event {
          if constexpr (HasFields<T>) return decode<T>(fields);
          return each;
        },
        kind);
  }
  throw std::invalid_argument("unknown event");
}

// Of the events as they are read, so it outlives a tool that lays the file out anew.
std::string digest_of(const Identity& identity, const Json& events) {
  return digest_of_text(to_text({identity, events}, -1));
}

}  // namespace

std::string digest_of_text(std::string_view text) { return cat(XXH3_64bits(text.data(), text.size())); }

Json saved_rounds_json(const Log& log, const Identity& identity) {
  const std::vector<Event>& all = log.events();
  const auto start = std::find_if(
      all.begin(), all.end(), [](const Event& event) { return std::holds_alternative<ScreenBegan>(event); });
  const Json events = events_json({start, all.end()});
  return {{"version", kVersionOfRounds},
          {"identity", identity},
          {"digest", digest_of(identity, events)},
          {"events", events}};
}

SavedRounds read_saved_rounds(const std::string& path) {
  const std::optional<std::string> text = read_file(path, kLargestExport);
  if (!text) fail_with_errno("--resume: cannot read '", path, "'");
  return parse_saved_rounds(*text, path);
}

SavedRounds parse_saved_rounds(std::string_view text, const std::string& path) {
  const Json file = Json::parse(text, nullptr, false);
  if (!file.contains("results"))
    fail("--resume: '", path,
         "' is not a whole export of a comparison; name the file that --export-json wrote");
  if (!file.contains("resume"))
    fail("--resume: '", path,
         "' has no rounds to go on from, as it is from tune or an earlier release, or ended before its "
         "first; start afresh");
  try {
    const Json& part = file["resume"];
    if (part.at("version") > kVersionOfRounds)
      fail("--resume: '", path, "' is from a later release; upgrade allocswap");
    SavedRounds saved{part.at("identity"), {}};
    for (const Json& event : part.at("events")) saved.events.push_back(event_of(event));
    if (part.at("digest") == digest_of(saved.identity, events_json(saved.events))) return saved;
  } catch (const Json::exception&) {
  } catch (const std::invalid_argument&) {
  }
  fail("--resume: the rounds in '", path, "' have been edited or damaged; start afresh");
}

}  // namespace allocswap
