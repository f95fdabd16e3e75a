# Threads that allocate and check their work, until the file "stop" is there.
require "json"
require "zlib"

def always_right?(count)
  until File.exist?("stop")
    rows = Array.new(count) { |number| { "id" => number, "name" => "row #{number}" * (number % 90) } }
    return false if JSON.parse(Zlib.inflate(Zlib.deflate(JSON.generate(rows), 1))) != rows
  end
  true
end

puts "ready"
$stdout.flush
puts [30, 500, 3000].map { |count| Thread.new { always_right?(count) } }.all?(&:value) ? "well" : "wrong"
