-- What a host does for each row when it runs calculated fields in real Lua.
-- Given the four scripts, this returns the function that it calls.
local idle, band, rising, smooth = ...
local pcall, prevs, states, none = pcall, {}, {}, {}

local function cell(compute, row, prev, event)
  local ok, value = pcall(compute, row, prev, event)
  if ok then return value end
end

return function(entity, ts, speed, rpm, p00)
  local row = { entity = entity, ts = ts, speed = speed, rpm = rpm, p00 = p00 }
  local prev, event = prevs[entity], 'update'
  if not prev then
    prev, event, states[entity] = none, 'insert', {}
  end
  prevs[entity], state = row, states[entity]
  return cell(idle, row, prev, event), cell(band, row, prev, event),
    cell(rising, row, prev, event), cell(smooth, row, prev, event)
end
