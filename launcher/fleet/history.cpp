#include "launcher/fleet/history.h"

#include "launcher/fleet/scrapes.h"
#include "support/error.h"

namespace allocswap::fleet {
namespace {

// A rate reads low if the series is missing at either end of the window.
template <typename Map>
double fewest_scrapes_of_whole_window(const Map& windows) {
  constexpr double kNearlyAll = 0.85, kFewest = 3;
  std::vector<double> counts;
  counts.reserve(windows.size());
  for (const auto& [window, figures] : windows) counts.push_back(figures.scrapes);
  if (counts.empty()) return kFewest;
  // Where lives are short, most windows are not whole.
  const auto high = counts.begin() + static_cast<ptrdiff_t>(counts.size() * 3 / 4);
  std::nth_element(counts.begin(), high, counts.end());
  return std::max(kNearlyAll * *high, kFewest);
}

bool outlives(const Instance& instance, int window) {
  return instance.sightings.rbegin()->first.first > window;
}

// A start, while its sightings are gathered.
struct Draft {
  Start start;
  int last_window = 0;
  size_t windows = 0, foreign_windows = 0;
  std::vector<int> idle_windows;  // Since it last worked, while most others did.
  size_t allocator = 0;
};

class Assembler {
 public:
  Assembler(const Source& source, const Windows& windows, const Scrapes& scrapes)
      : source_(source), windows_(windows), scrapes_(scrapes) {
    fleet_.since = windows.since, fleet_.until = windows.end_of(windows.count - 1);
    fleet_.window = windows.length, fleet_.origin = windows.origin;
    fleet_.has_work = !source.work.empty();
    fleet_.arms = scrapes.arms.all;
    const auto rank = [](const std::string& name) {
      return std::tuple(name != "stock", name != "glibc", name);
    };
    std::sort(fleet_.arms.begin(), fleet_.arms.end(),
              [&](const auto& left, const auto& right) { return rank(left) < rank(right); });
    for (const std::string& name : scrapes.arms.all)
      place_of_arm_.push_back(std::find(fleet_.arms.begin(), fleet_.arms.end(), name) - fleet_.arms.begin());
    for (const auto& [identity, instance] : scrapes.instances) {
      for (const auto& [place, sighting] : instance.sightings)
        last_window_ = std::max(last_window_, place.first);
    }
    for (const auto& [key, workers] : scrapes.workers) {
      for (const auto& [name, worker] : workers) {
        for (const auto& [window, figures] : worker.windows)
          more_working_than_idle_[window] += figures.work > 0 ? 1 : -1;
      }
    }
  }

  Fleet run() {
    for (const auto& [identity, instance] : scrapes_.instances) add_instance(instance);
    if (fleet_.starts.empty() || (has_whole_windows_ && !has_worked_)) fail_without_readings();
    check_baseline();
    fleet_.hosts = hosts_.size();
    fleet_.instances = static_cast<size_t>(windows_.instances);
    // One that was too short to tell its list is taken to have had that of the last before it.
    std::sort(fleet_.starts.begin(), fleet_.starts.end(),
              [](const Start& left, const Start& right) { return left.began < right.began; });
    size_t latest = 0;
    for (Start& start : fleet_.starts) {
      if (start.list == 0 && latest != 0 && fleet_.lists[latest][start.arm] > 0) start.list = latest;
      if (start.list != 0) latest = start.list;
    }
    return std::move(fleet_);
  }

 private:
  [[noreturn]] void fail_without_readings() const {
    if (scrapes_.instances.empty())
      fail("no instance was scraped between --since and --until; give an earlier --since");
    if (scrapes_.workers.empty())
      fail("--work: ", source_.work,
           " selects no series in the time of the trial; check its name and matchers");
    const std::string& ours = scrapes_.instances.begin()->second.key;
    if (scrapes_.workers.contains(ours))
      fail("--work: ", source_.work, " never rises while an instance runs; select a counter of work done");
    fail("--work: none of its series belongs to an instance of the trial. They have names such as '",
         scrapes_.workers.begin()->first, "', and ours such as '", ours,
         "'; give --match a label that both have");
  }

  // Every gain is measured against it.
  void check_baseline() const {
    const auto foreign = std::find_if(
        fleet_.left_out.begin(), fleet_.left_out.end(),
        [&](const LeftOut& each) { return each.reason == LeftOut::kForeign && each.arm == fleet_.arms[0]; });
    const auto is_read = [](const Start& start) { return start.arm == 0 && !start.readings.empty(); };
    if (foreign != fleet_.left_out.end() && std::none_of(fleet_.starts.begin(), fleet_.starts.end(), is_read))
      fail("the baseline is ", foreign->arm, ", but its starts ran on another allocator, such as ",
           foreign->allocator, " on '", foreign->instance,
           "'; 'allocswap inspect PID' there says why, and 'stock' in the list of --split always serves");
  }

  [[noreturn]] void fail_on_twins(const std::string& key, const std::string& one, const std::string& other,
                                  const char* whose) const {
    if (one == other) fail("'", one, "' is scraped twice; choose one job or replica with --select");
    fail("the join with --work is not one to one: ", whose, " both '", one, "' and '", other, "' for '", key,
         "'; give --match a label that tells them apart, or narrow the selection");
  }

  // NaN if no worker was scraped for all of the window.
  double work_of(const Instance& instance, int window) {
    const auto workers = scrapes_.workers.find(instance.key);
    if (workers == scrapes_.workers.end()) return NAN;
    const std::string* found = nullptr;
    double work = NAN;
    for (const auto& [name, worker] : workers->second) {
      const auto [fewest, is_new] = fewest_of_worker_.try_emplace(&worker);
      if (is_new) fewest->second = fewest_scrapes_of_whole_window(worker.windows);
      const auto figures = worker.windows.find(window);
      if (figures == worker.windows.end() || figures->second.scrapes < fewest->second) continue;
      if (found != nullptr) fail_on_twins(instance.key, *found, name, "it selects");
      found = &name;
      work = figures->second.work;
    }
    return work;
  }

  size_t list_of(const Sighting& sighting) {
    std::vector<double> shares(fleet_.arms.size());
    for (const auto& [arm, share] : sighting.shares)
      shares[place_of_arm_[arm]] = std::clamp(share, 0.0F, 1.0F);
    const size_t list = std::find(fleet_.lists.begin(), fleet_.lists.end(), shares) - fleet_.lists.begin();
    if (list == fleet_.lists.size()) fleet_.lists.push_back(shares);
    return list;
  }

  // A name may pass from one instance to the next, so only windows that both fill are a clash.
  void add_reading(const Instance& instance, int window, const Sighting& sighting, Draft& draft) {
    if (draft.start.began < windows_.end_of(window - 1)) {
      const auto [owner, is_first] = owners_of_key_[instance.key].try_emplace(window, &instance);
      if (!is_first && outlives(instance, window) && outlives(*owner->second, window))
        fail_on_twins(instance.key, owner->second->name, instance.name, "the trial has");
    }
    ++draft.windows;
    if (sighting.foreign_allocator) ++draft.foreign_windows, draft.allocator = *sighting.foreign_allocator;
    const double work = fleet_.has_work ? work_of(instance, window) : 1;
    has_whole_windows_ = true;
    has_worked_ = has_worked_ || work > 0;
    if (work > 0) draft.idle_windows.clear();
    if (work > 0 && sighting.cores > 0 && sighting.bytes > 0) {
      if (!sighting.foreign_allocator)
        draft.start.readings.push_back({window, sighting.cores, sighting.bytes, static_cast<float>(work)});
    } else if (!(work > 0) && more_working_than_idle_[window] > 0) {
      draft.idle_windows.push_back(window);
    }
  }

  // By the time at which each began.
  std::map<double, Draft> drafts_of(const Instance& instance) {
    constexpr float kMostInAWindow = 1000;
    std::map<double, Draft> drafts;
    std::map<int, int> arms_in_window;
    for (const auto& [place, sighting] : instance.sightings) ++arms_in_window[place.first];
    const double fewest = fewest_scrapes_of_whole_window(instance.sightings);
    for (const auto& [place, sighting] : instance.sightings) {
      const int window = place.first;
      const auto see = [&, arm = place_of_arm_[place.second]](double began) -> Draft& {
        Draft& draft = drafts[began];
        draft.start.began = began, draft.start.arm = arm, draft.last_window = window;
        return draft;
      };
      // Of the starts between the oldest and the newest, we know only how many there were.
      const double oldest = std::fmin(sighting.oldest_start, sighting.newest_start);
      const double from = std::clamp(windows_.end_of(window - 1), oldest, sighting.newest_start);
      const auto restarts = static_cast<int>(std::min(sighting.restarts, kMostInAWindow));
      for (int each = 1; each < restarts; ++each)
        see(std::lerp(from, sighting.newest_start, static_cast<double>(each) / restarts));
      see(oldest);
      Draft& draft = see(sighting.newest_start);
      if (!sighting.shares.empty()) draft.start.list = list_of(sighting);
      if (oldest == sighting.newest_start && arms_in_window[window] == 1 && sighting.scrapes >= fewest &&
          windows_.end_of(window - 1) >= windows_.since)
        add_reading(instance, window, sighting, draft);
    }
    return drafts;
  }

  void add_instance(const Instance& instance) {
    std::map<double, Draft> drafts = drafts_of(instance);
    const bool has_windows =
        std::any_of(drafts.begin(), drafts.end(), [](const auto& each) { return each.second.windows > 0; });
    // One that never lived long enough to do any work is evidence, and stays.
    if (!has_windows) fleet_.left_out.push_back({LeftOut::kNoWholeWindow, instance.name});
    if (has_windows && fleet_.has_work && !scrapes_.workers.contains(instance.key))
      return fleet_.left_out.push_back({LeftOut::kNoWorkSeries, instance.name});
    const size_t host = hosts_.try_emplace(instance.host, hosts_.size()).first->second;
    for (auto each = drafts.begin(); each != drafts.end(); ++each) {
      Draft& draft = each->second;
      Start& start = draft.start;
      const auto next = std::next(each);
      const double window_ends = windows_.end_of(draft.last_window);
      start.host = host;
      start.has_ended = next != drafts.end() || draft.last_window < last_window_;
      start.last_seen = next != drafts.end() ? std::min(next->first, window_ends)
                                             : window_ends - (start.has_ended ? windows_.length / 2 : 0);
      start.is_foreign = 2 * draft.foreign_windows > draft.windows;
      if (start.is_foreign) {
        start.readings.clear();
        fleet_.left_out.push_back({LeftOut::kForeign, instance.name, fleet_.arms[start.arm],
                                   scrapes_.allocators.all[draft.allocator]});
      } else if (draft.idle_windows.size() > 1) {
        // To hang is as bad as to die.
        start.has_ended = true;
        start.last_seen = windows_.end_of(draft.idle_windows[0] - 1);
        fleet_.left_out.push_back({LeftOut::kIdle, instance.name, fleet_.arms[start.arm]});
      }
      fleet_.starts.push_back(std::move(start));
    }
  }

  const Source& source_;
  const Windows& windows_;
  const Scrapes& scrapes_;
  Fleet fleet_;
  std::vector<size_t> place_of_arm_;
  int last_window_ = 0;
  bool has_whole_windows_ = false, has_worked_ = false;
  std::map<int, int> more_working_than_idle_;  // By window.
  std::map<std::string, size_t> hosts_;
  std::map<std::string, std::map<int, const Instance*>> owners_of_key_;
  std::map<const Worker*, double> fewest_of_worker_;
};

}  // namespace

Fleet read_history(const Source& source, const std::function<void(double)>& show_progress) {
  PrometheusApi api(source.url);
  const Windows windows = plan_windows(api, source);
  Fleet fleet = Assembler(source, windows, read_scrapes(api, source, windows, show_progress)).run();
  fleet.warnings = {api.warnings.begin(), api.warnings.end()};
  return fleet;
}

}  // namespace allocswap::fleet
