# Each request builds a page of records, and keeps it in a cache of bounded size.
require "json"

cache = {}
lock = Mutex.new
run lambda { |_request|
  records = Array.new(150) { |id| { "id" => id, "text" => "word " * rand(20..400) } }
  page = JSON.generate(records)
  lock.synchronize { cache[rand(200)] = JSON.parse(page).sample(20) }
  [200, { "content-type" => "text/plain" }, [page.size.to_s]]
}
