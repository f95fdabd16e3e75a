# A Sinatra application whose handler keeps a record of each request.
require "json"
require "sinatra/base"

AUDIT = []

class Shop < Sinatra::Base
  get "/" do
    AUDIT << "#{request.host} #{request.path} " * 100 # Planted.
    JSON.generate(Array.new(100) { |number| { "id" => number, "name" => "item #{number} " * 5 } })
  end
end

run Shop
