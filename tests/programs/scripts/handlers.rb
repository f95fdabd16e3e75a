# A service with one handler that keeps objects, and a busier one that keeps nothing.
SIZE = Integer(ARGV[0])
USERS = Array.new(300) { [] }

def remember_user(number)
  USERS[number % 300] << "u" * SIZE
end

def render_reply(number)
  "ok #{number}".size
end

puts "ready"
$stdout.flush
served = 0
until File.exist?("stop")
  (100_000 / (SIZE + 40)).times do
    remember_user(served += 1)
    10.times { render_reply(served) }
  end
  sleep 0.01
end
