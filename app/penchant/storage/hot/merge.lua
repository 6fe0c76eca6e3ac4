-- Applies a change to the record at KEYS[1], or at the spare KEYS[2], exactly as records.py does in memory.
local steps, seconds, max_bytes = unpack(cmsgpack.unpack(ARGV[1]))
local drop, put, add, remove, keep, owner, once, window = unpack(steps)
local DIGEST_SECONDS, MAX_DIGESTS = 10, 200

local function load(key)
    local packed = redis.call('GET', key)
    return packed and cmsgpack.unpack(packed) or {}
end

local function is_foreign(record)
    return (record['$owner'] or owner) ~= owner
end

local function without(entries, texts)
    local unwanted, left = {}, {}
    for _, text in ipairs(texts) do unwanted[text] = true end
    for _, entry in ipairs(entries) do
        if not unwanted[entry[2]] then left[#left + 1] = entry end
    end
    return left
end

local function earlier(a, b)
    return a[1] < b[1] or (a[1] == b[1] and a[2] < b[2])
end

-- New entries are nearly always the latest, so each is walked into place from the end.
local function latest(entries, new, most)
    table.sort(new, earlier)
    for _, entry in ipairs(new) do
        local place = #entries
        while place > 0 and earlier(entry, entries[place]) do place = place - 1 end
        if place == 0 or earlier(entries[place], entry) then table.insert(entries, place + 1, entry) end
    end
    return {unpack(entries, math.max(1, #entries - most + 1))}
end

-- Adds the change's digest to the record's recent ones, unless it is among them.
local function take_digest(record)
    local recent = {}
    for _, entry in ipairs(record['$marks'] or {}) do
        if entry[1] > once[1] - DIGEST_SECONDS then
            if entry[2] == once[2] then return false end
            recent[#recent + 1] = entry
        end
    end
    recent[#recent + 1] = once
    record['$marks'] = {unpack(recent, math.max(1, #recent - MAX_DIGESTS + 1))}
    return true
end

local function is_among(entry, entries)
    for _, other in ipairs(entries) do
        if other[1] == entry[1] and other[2] == entry[2] then return true end
    end
    return false
end

-- Deletes the outdated fields, unless the window has no room for the change.
local function enter_window(record)
    local start, most, outdated = unpack(window)
    for name, kept in pairs(keep) do
        local count = 0
        for _, entry in ipairs(record[name] or {}) do
            if entry[1] > start and not is_among(entry, kept[2]) then count = count + 1 end
        end
        if count >= most then return false end
    end
    for name, entries in pairs(record) do
        if entries[#entries][1] <= outdated then record[name] = nil end
    end
    return true
end

local key = KEYS[1]
local record = load(key)
if KEYS[2] and is_foreign(record) then
    key = KEYS[2]
    record = load(key)
end
if owner ~= '' then
    if is_foreign(record) then record = {} end
    record['$owner'] = owner
end
if (once[1] and not take_digest(record)) or (window[1] and not enter_window(record)) then
    drop, put, add, remove, keep = {}, {}, {}, {}, {}
end
for _, name in ipairs(drop) do record[name] = nil end
for name, value in pairs(put) do record[name] = value end
for name, step in pairs(add) do
    record[name] = (type(record[name]) == 'number' and record[name] or 0) + step
end
for name, texts in pairs(remove) do record[name] = without(record[name] or {}, texts) end
for name, kept in pairs(keep) do record[name] = latest(record[name] or {}, kept[2], kept[1]) end

local packed = cmsgpack.pack(record)
if #packed > max_bytes then return false end
redis.call('SET', key, packed, 'EX', seconds)
return packed
