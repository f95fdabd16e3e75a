-- Builds and drops many binary trees: small blocks, freed in bulk by the collector.
local function grow(depth)
  if depth == 0 then return {} end
  return { grow(depth - 1), grow(depth - 1) }
end

local function count(tree)
  return tree[1] and 1 + count(tree[1]) + count(tree[2]) or 1
end

local kept, nodes = grow(16), 0
for _ = 1, tonumber(arg[1]) do
  for depth = 6, 14, 4 do
    for _ = 1, 1 << (14 - depth) do nodes = nodes + count(grow(depth)) end
  end
end
print(nodes, count(kept))
