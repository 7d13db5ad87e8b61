// A SoapySDR driver without hardware. Its arguments:
//   model            the real driver to imitate: a key of `makeRadio`. By default, an ideal one
//   file, channels   a file of interleaved complex64 samples to play, and its channel count
//   real_time        play no file. Samples arrive at the sample rate, and hold the hardware's state
//                    when they were taken: I is the true gain in dB, and Q the frequency in MHz
//   overflow_at      the sample at which it skips `lost_samples`
//   timed            provide hardware time, in the default model
//   tuning_ms        the duration of a retune while streaming
//   at_eof           behavior at EOF: "error" (unplugged), "timeout" (no samples) or "hang"
//   calls            a file that gets one line for each setting

#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <complex>
#include <fstream>
#include <mutex>
#include <stdexcept>
#include <thread>

using Clock = std::chrono::steady_clock;
using Sample = std::complex<float>;
using Names = std::vector<std::string>;
using SoapySDR::Kwargs;
using SoapySDR::Range;
using SoapySDR::RangeList;

struct Stage {
    std::string name;
    Range range;
    double value;
};

// The overall gain and its range are left to SoapySDR's defaults, as in most real drivers.
class FakeRadio : public SoapySDR::Device {
public:
    explicit FakeRadio(const Kwargs& device_args)
        : args(device_args), file(args["file"], std::ios::binary), calls(args["calls"]),
          channels(getIntegerArg("channels", 1)), overflow_at(getIntegerArg("overflow_at", -1)),
          has_time(args.count("timed")) {}

    size_t getNumChannels(int) const override { return channels; }
    bool hasHardwareTime(const std::string&) const override { return has_time; }
    bool hasGainMode(int, size_t) const override { return true; }
    Names listAntennas(int, size_t) const override { return {"RX1", "RX2"}; }
    Names listClockSources() const override { return {"internal", "external"}; }
    Names listFrequencies(int, size_t) const override { return {"RF"}; }
    RangeList getSampleRateRange(int, size_t) const override { return rate_ranges; }
    RangeList getBandwidthRange(int, size_t) const override { return bandwidth_ranges; }
    RangeList getFrequencyRange(int, size_t, const std::string&) const override {
        return frequency_ranges;
    }
    double getSampleRate(int, size_t) const override { return rate; }
    double getFrequency(int, size_t, const std::string&) const override { return frequency; }

    Names listGains(int, size_t) const override {
        Names names;
        for (const Stage& stage : stages) names.push_back(stage.name);
        return names;
    }
    Range getGainRange(int, size_t, const std::string& name) const override {
        return getStage(name).range;
    }
    double getGain(int, size_t, const std::string& name) const override {
        return getStage(name).value;
    }
    void setGain(int, size_t channel, const std::string& name, double value) override {
        logCall(name, channel, getStage(name).value = value);
    }

    SoapySDR::ArgInfoList getSettingInfo() const override {
        SoapySDR::ArgInfoList settings(2);
        settings[0].key = "biastee";
        settings[0].type = SoapySDR::ArgInfo::BOOL;
        settings[1].key = string_setting;
        settings[1].type = SoapySDR::ArgInfo::STRING;
        settings.resize(string_setting.empty() ? 1 : 2);
        return settings;
    }

    void setSampleRate(int, size_t, double hz) override { rate = hz; }
    void setBandwidth(int, size_t channel, double hz) override { logCall("bandwidth", channel, hz); }
    void setFrequency(int, size_t, const std::string&, double hz, const Kwargs&) override {
        if (is_streaming)
            std::this_thread::sleep_for(std::chrono::milliseconds(getIntegerArg("tuning_ms", 0)));
        // A driver with a range reports any requested frequency as tuned.
        frequency = frequency_ranges.empty() ? std::clamp(hz, 24e6, 1766e6) : hz;
        const std::chrono::duration<double> elapsed = Clock::now() - start_time;
        std::lock_guard<std::mutex> lock(mutex);
        frequency_by_position[is_streaming ? long(elapsed.count() * rate) : 0] = frequency;
    }
    void setGainMode(int, size_t channel, bool automatic) override {
        logCall("agc", channel, automatic);
    }
    void setAntenna(int, size_t channel, const std::string& name) override {
        logCall("antenna", channel, name);
    }
    void setClockSource(const std::string& name) override { logCall("clock", "all", name); }
    void writeSetting(const std::string& key, const std::string& value) override {
        logCall(key, "all", value);
    }

    SoapySDR::Stream* setupStream(int, const std::string&, const std::vector<size_t>& selected,
                                  const Kwargs&) override {
        stream_channel_count = selected.size();
        start_time = Clock::now();
        is_streaming = true;
        return reinterpret_cast<SoapySDR::Stream*>(this);
    }
    size_t getStreamMTU(SoapySDR::Stream*) const override { return transfer_samples; }

    int readStream(SoapySDR::Stream*, void* const* buffers, size_t max_count, int& flags,
                   long long& time_ns, long) override {
        if (position == overflow_at) {
            overflow_at = -1;
            position += getIntegerArg("lost_samples", 0);
            file.seekg(position * channels * sizeof(Sample));
            if (reports_overflow) return SOAPY_SDR_OVERFLOW;
        }
        const long offset = position % transfer_samples;
        max_count = std::min<size_t>(max_count, transfer_samples - offset);
        if (overflow_at > position)
            max_count = std::min<size_t>(max_count, overflow_at - position);
        std::vector<Sample> frames(max_count * channels);
        const size_t count = args.count("real_time") ? receiveFrames(frames) : readFrames(frames);
        if (count == 0) return handleEof();
        for (size_t channel = 0; channel < stream_channel_count; ++channel)
            for (size_t i = 0; i < count; ++i)
                static_cast<Sample*>(buffers[channel])[i] = frames[i * channels + channel];
        flags = SOAPY_SDR_HAS_TIME;
        time_ns = std::llround(((position - offset) * ticks_per_sample + offset) * 1e9 / rate);
        position += count;
        return count;
    }

protected:
    virtual double getTrueGainDb() const { return SoapySDR::Device::getGain(SOAPY_SDR_RX, 0); }

    Stage& getStage(const std::string& name) const {
        return *std::find_if(stages.begin(), stages.end(),
                             [&](const Stage& stage) { return stage.name == name; });
    }

    long getIntegerArg(const std::string& key, long default_value) const {
        return args.count(key) ? std::stol(args.at(key)) : default_value;
    }

    template <class Channel, class Value>
    void logCall(const std::string& setting, Channel channel, Value value) {
        calls << setting << ' ' << channel << ' ' << value << std::endl;
    }

    Kwargs args;
    std::ifstream file;
    std::ofstream calls;
    long channels, overflow_at, transfer_samples = 16384, ticks_per_sample = 1;
    bool has_time, reports_overflow = true, is_streaming = false;
    std::string string_setting;
    mutable std::vector<Stage> stages{{"LNA", {0, 30}, 0}, {"VGA", {0, 20}, 0}};
    RangeList rate_ranges{{1e5, 1e8}}, frequency_ranges, bandwidth_ranges;

private:
    size_t readFrames(std::vector<Sample>& frames) {
        file.read(reinterpret_cast<char*>(frames.data()), frames.size() * sizeof(Sample));
        return file.gcount() / sizeof(Sample) / channels;
    }

    // Waits for the end of the transfer that holds `position`.
    size_t receiveFrames(std::vector<Sample>& frames) {
        const long transfer_end = (position / transfer_samples + 1) * transfer_samples;
        std::this_thread::sleep_until(start_time +
                                      std::chrono::microseconds(long(transfer_end * 1e6 / rate)));
        std::lock_guard<std::mutex> lock(mutex);
        const double gain_db = getTrueGainDb();
        auto frame = frames.begin();
        for (auto next = frequency_by_position.upper_bound(position); frame != frames.end();) {
            const long stop = next == frequency_by_position.end()
                                  ? frames.size()
                                  : std::min<long>(frames.size(), (next->first - position) * channels);
            std::fill(frame, frames.begin() + stop, Sample(gain_db, std::prev(next)->second / 1e6));
            frame = frames.begin() + stop;
            if (next != frequency_by_position.end()) ++next;
        }
        return frames.size() / channels;
    }

    int handleEof() {
        if (args["at_eof"] == "error") return SOAPY_SDR_STREAM_ERROR;
        const int delay_ms = args["at_eof"] == "hang" ? 600000 : 50;
        std::this_thread::sleep_for(std::chrono::milliseconds(delay_ms));
        return SOAPY_SDR_TIMEOUT;
    }

    std::mutex mutex;
    std::map<long, double> frequency_by_position;
    Clock::time_point start_time;
    long position = 0;
    size_t stream_channel_count = 0;
    double rate = 1e6, frequency = 0;
};

// SoapyRTLSDR 0.3.3 advances its clock by the bytes of each transfer. `ticks=1` gives 0.3.4.
struct RtlSdr : FakeRadio {
    explicit RtlSdr(const Kwargs& args) : FakeRadio(args) {
        string_setting = "direct_samp";
        stages = {{"TUNER", {0, 49.6}, 0}};
        rate_ranges = {{225001, 300000}, {900001, 3200000}};
        frequency_ranges = {{24e6, 1764e6}};
        transfer_samples = 131072;
        has_time = true;
        ticks_per_sample = getIntegerArg("ticks", 2);
    }
};

// SoapyHackRF 0.3.4, over libhackrf.
struct HackRf : FakeRadio {
    explicit HackRf(const Kwargs& args) : FakeRadio(args) {
        stages = {{"LNA", {0, 40}, 16}, {"AMP", {0, 14}, 0}, {"VGA", {0, 62}, 16}};
        rate_ranges.clear();
        for (int mhz = 1; mhz <= 20; ++mhz) rate_ranges.emplace_back(mhz * 1e6, mhz * 1e6);
        frequency_ranges = {{0, 7250e6}};
        transfer_samples = 131072;
    }
    void setGain(int direction, size_t channel, double value) override {
        const int amp_db = value > 51 ? 14 : 0, rest_db = value - amp_db;
        const int vga_db = value <= 65 ? rest_db / 3 & ~1 : rest_db * 40 / 62;
        setGain(direction, channel, "LNA", rest_db - vga_db);
        setGain(direction, channel, "VGA", vga_db);
        getStage("AMP").value = true_amp_db = amp_db;
    }
    void setGain(int, size_t, const std::string& name, double value) override {
        getStage(name).value = name == "AMP" ? 14 * (value > 0) : value;
        if (name == "AMP" && is_streaming) true_amp_db = getStage(name).value;
        if (name == "LNA" && value <= 40) true_lna_db = int(value) & ~7;
        if (name == "VGA" && value <= 62) true_vga_db = int(value) & ~1;
    }
    double getTrueGainDb() const override { return true_lna_db + true_amp_db + true_vga_db; }

    // An earlier program has left the amplifier on.
    int true_lna_db = 16, true_amp_db = 14, true_vga_db = 16;
};

// SoapySDRPlay3 on an RSP1A. Both stages are reductions; an LNA state counts as 6 dB here.
struct SdrPlay : FakeRadio {
    explicit SdrPlay(const Kwargs& args) : FakeRadio(args) {
        string_setting = "rfgain_sel";
        stages = {{"IFGR", {20, 59}, 50}, {"RFGR", {0, 9}, 0}};
        frequency_ranges = {{1e3, 2e9}};
    }
    void writeSetting(const std::string& key, const std::string& value) override {
        if (key == "rfgain_sel") getStage("RFGR").value = std::stoi(value);
    }
    double getTrueGainDb() const override {
        return 100 - getStage("IFGR").value - 6 * getStage("RFGR").value;
    }
};

// SoapyAirspy. The gains of its register values are those in librtlsdr's tuner_r82xx.c.
struct Airspy : FakeRadio {
    explicit Airspy(const Kwargs& args) : FakeRadio(args) {
        stages = {{"LNA", {0, 15}, 0}, {"MIX", {0, 15}, 0}, {"VGA", {0, 15}, 0}};
        rate_ranges = {{2.5e6, 2.5e6}, {10e6, 10e6}};
        frequency_ranges = {{24e6, 1800e6}};
        transfer_samples = 65536;
    }
    double getTrueGainDb() const override {
        static const int tenths[3][16] = {
            {0, 9, 22, 62, 100, 113, 144, 166, 192, 223, 249, 263, 282, 287, 322, 335},
            {0, 5, 15, 25, 44, 53, 63, 88, 105, 115, 123, 139, 152, 158, 161, 153},
            {0, 26, 52, 82, 124, 159, 183, 196, 210, 242, 278, 312, 347, 384, 419, 455}};
        double gain_db = 0;
        for (int i = 0; i < 3; ++i) gain_db += tenths[i][int(stages[i].value)] / 10.0;
        return gain_db;
    }
};

// SoapyBladeRF. Its sample rate does not set the filter.
struct BladeRf : FakeRadio {
    explicit BladeRf(const Kwargs& args) : FakeRadio(args) {
        string_setting = "load_fpga";
        bandwidth_ranges = {{1.5e6, 28e6}};
        has_time = true;
    }
};

// SoapyLMS7.
struct Lime : FakeRadio {
    explicit Lime(const Kwargs& args) : FakeRadio(args) {
        stages = {{"TIA", {0, 12}, 0}, {"LNA", {0, 30}, 0}, {"PGA", {-12, 19}, 0}};
        has_time = true;
        reports_overflow = false;
    }
};

// SoapyPlutoSDR.
struct Pluto : FakeRadio {
    explicit Pluto(const Kwargs& args) : FakeRadio(args) {
        frequency_ranges = {{70e6, 6e9}};
        reports_overflow = false;
    }
};

static bool isAttached(const Kwargs& args) { return args.count("file") || args.count("real_time"); }

static SoapySDR::Device* makeRadio(const Kwargs& args) {
    // SoapySDR calls a named driver even if that has found no device.
    if (!isAttached(args)) throw std::runtime_error("No devices found!");
    const std::string model = args.count("model") ? args.at("model") : "";
    if (model == "rtlsdr") return new RtlSdr(args);
    if (model == "hackrf") return new HackRf(args);
    if (model == "sdrplay") return new SdrPlay(args);
    if (model == "airspy") return new Airspy(args);
    if (model == "bladerf") return new BladeRf(args);
    if (model == "lime") return new Lime(args);
    if (model == "pluto") return new Pluto(args);
    return new FakeRadio(args);
}

static SoapySDR::KwargsList findRadios(const Kwargs& args) {
    return isAttached(args) ? SoapySDR::KwargsList{args} : SoapySDR::KwargsList{};
}

static SoapySDR::Registry registered("fake", findRadios, makeRadio, SOAPY_SDR_ABI_VERSION);
