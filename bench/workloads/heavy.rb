# Three jobs that do little but allocate. It takes the name of one, and how often to do it.
require "json"
require "ripper"

Integer(ARGV[1]).times do
  case ARGV[0]
  when "documents"
    rows = Array.new(2000) { |number| { "id" => number, "name" => "user #{number} " * 5, "tags" => %w[a b c d] } }
    150.times { rows = JSON.parse(JSON.generate(rows)) }
  when "syntax"
    Dir["#{RbConfig::CONFIG["rubylibdir"]}/**/*.rb"].sort.first(700).each { |path| Ripper.sexp(File.read(path)) }
  when "words"
    index = Hash.new { |all, word| all[word] = [] }
    350_000.times do |number|
      "a#{number % 5000} b#{number % 70_000} c#{number} and some more".upcase.split.each { |word| index[word] << number }
    end
  end
end
