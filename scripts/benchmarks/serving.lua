-- For wrk: posts the lines of a file in turn. Arguments: the file, a key, and the mean pause in milliseconds.
-- An @ in the path or a body becomes a visit's number, which is new after five requests.
local bodies, sent, pause_ms, run = {}, 0, 0, os.time()

function init(arguments)
    for line in io.lines(arguments[1]) do bodies[#bodies + 1] = line end
    wrk.method = "POST"
    wrk.headers["Content-Type"] = "application/json"
    wrk.headers["Authorization"] = "Bearer " .. arguments[2]
    pause_ms = tonumber(arguments[3])
    if pause_ms > 0 then
        delay = function() return -pause_ms * math.log(1 - math.random()) end
    end
end

function request()
    sent = sent + 1
    local visit = math.floor(sent / 500) * 100 + sent % 100
    local scattered = string.format("%08x%08x%x", visit * 2654435761 % 2 ^ 32, run, visit)
    local body = bodies[sent % #bodies + 1]:gsub("@", scattered):gsub("#", sent)
    return wrk.format(nil, (wrk.path:gsub("@", scattered)), nil, body)
end

function done(summary, latency)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    print(summary.requests, summary.duration / 1e6, failed, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3)
end
