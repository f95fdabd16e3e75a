# Allocates in threads, fibers, a fork, blocks that C calls and code without the global lock.
# With a file's name, it saves there each stack that the interpreter itself reports, as lists of "file:line".
require "erb"
require "json"
require "set"
require "strscan"
require "yaml"
require "zlib"

TEXT = (0...3000).map { |number| "word#{number % 997}" }.join(" ")

def rows(count)
  Enumerator.new do |out|
    count.times { |number| out << { "id" => number, "name" => "row " * number, "parts" => TEXT[0, number].split } }
  end
end

def drain(rows)
  kept = []
  loop { kept << rows.next }
  kept
end

def without_the_lock
  50.times { Zlib::Deflate.deflate(TEXT) }
end

def work
  JSON.parse(JSON.pretty_generate(drain(rows(300))))
  YAML.safe_load(YAML.dump(rows(40).to_a))
  TEXT.gsub(/\d+/) { |digits| digits * 400 }
  ERB::Util.html_escape("<#{TEXT}>")
  without_the_lock
end

def main
  Thread.new { work }.join
  # The child does nothing that its parent does not.
  child = fork
  work
  exit!(0) unless child
  Process.wait(child)
end

seen = Set.new
tracer = TracePoint.new(:line, :call, :return, :c_call, :c_return, :b_call, :b_return) do
  seen << caller_locations(1).map { |place| "#{place.path}:#{place.lineno}" }
end
tracer.enable if ARGV[0]
main
tracer.disable
File.write(ARGV[0], JSON.generate(seen.to_a)) if ARGV[0]
