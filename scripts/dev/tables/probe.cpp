// Asks LLVM's AMDGPU back end about every instruction of a processor, and prints one JSON object per line.
// Usage: probe PROCESSOR FEATURES PATTERN, where PATTERN matches LLVM's names for the opcodes that are worth trying.
//
// An opcode belongs to the processor if a sample of it encodes, and disassembles to the same opcode. Fields are
// found by changing one operand at a time and watching the encoding.

#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCFixup.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Regex.h"

// The back end's headers are not installed, so its few functions that we need are declared here.
extern "C" void LLVMInitializeAMDGPUTargetInfo();
extern "C" void LLVMInitializeAMDGPUTargetMC();
extern "C" void LLVMInitializeAMDGPUDisassembler();
namespace llvm::AMDGPU {
enum class OpName : uint8_t;
OpName getOperandIdxName(uint16_t opcode, int16_t index);
} // namespace llvm::AMDGPU
namespace llvm {
struct AMDGPUInstPrinter {
  static const char *getRegisterName(MCRegister);
};
} // namespace llvm

using namespace llvm;
using Bytes = SmallVector<char, 24>;

constexpr unsigned SourceModifierType = 45;
constexpr unsigned SourceModifierBits = 5;

class Probe {
public:
  Probe(const Target &target, const Triple &triple, StringRef processor, StringRef features)
      : registers(target.createMCRegInfo(triple)), asmInfo(target.createMCAsmInfo(*registers, triple, options)),
        instructions(target.createMCInstrInfo()), subtarget(target.createMCSubtargetInfo(triple, processor, features)),
        context(triple, asmInfo, registers, subtarget), emitter(target.createMCCodeEmitter(*instructions, context)),
        disassembler(target.createMCDisassembler(*subtarget, context)),
        printer(target.createMCInstPrinter(triple, 0, *asmInfo, *instructions, *registers)) {}

  void run(const Regex &candidates) {
    for (unsigned opcode = 0; opcode < instructions->getNumOpcodes(); opcode++) {
      if (instructions->get(opcode).isPseudo() || !candidates.match(instructions->getName(opcode))) continue;
      MCInst inst = sample(opcode);
      if (survivesRoundTrip(inst)) outs() << json::Value(describe(inst)) << "\n";
    }
  }

private:
  MCTargetOptions options;
  MCRegisterInfo *registers;
  MCAsmInfo *asmInfo;
  MCInstrInfo *instructions;
  MCSubtargetInfo *subtarget;
  MCContext context;
  MCCodeEmitter *emitter;
  MCDisassembler *disassembler;
  MCInstPrinter *printer;
  DenseMap<const MCRegisterClass *, std::vector<MCRegister>> ordinaryMembers;

  const MCRegisterClass *classOf(const MCOperandInfo &operand) {
    int id = instructions->getOpRegClassID(operand, subtarget->getHwMode(MCSubtargetInfo::HwMode_RegInfo));
    return id < 0 ? nullptr : &registers->getRegClass(id);
  }

  // The class's VGPRs of bank 0 if it has any, or else its AGPRs, or else its numbered SGPRs.
  const std::vector<MCRegister> &members(const MCRegisterClass *registerClass) {
    auto &found = ordinaryMembers[registerClass];
    for (StringRef prefix : {"VGPR", "AGPR", "SGPR"}) {
      if (!found.empty()) break;
      for (MCRegister member : *registerClass) {
        StringRef name = registers->getName(member);
        unsigned first;
        if (name.consume_front(prefix) && !name.consumeInteger(10, first) && first < 256) found.push_back(member);
      }
    }
    if (found.empty()) found.push_back(*registerClass->begin());
    return found;
  }

  // Every register operand gets another register, so that the text shows where each one is printed.
  MCInst sample(unsigned opcode) {
    const MCInstrDesc &desc = instructions->get(opcode);
    MCInst inst;
    inst.setOpcode(opcode);
    unsigned used = 0;
    for (unsigned i = 0; i < desc.getNumOperands(); i++) {
      int tied = desc.getOperandConstraint(i, MCOI::TIED_TO);
      const MCRegisterClass *registerClass = classOf(desc.operands()[i]);
      if (tied >= 0) inst.addOperand(MCOperand(inst.getOperand(tied)));
      else if (!registerClass) inst.addOperand(MCOperand::createImm(0));
      else inst.addOperand(MCOperand::createReg(members(registerClass)[4 * ++used % members(registerClass).size()]));
    }
    // The last operand of a DPP8 form is the source code that announces it.
    if (instructions->getName(opcode).contains("dpp8")) inst.getOperand(inst.size() - 1).setImm(0xe9);
    return inst;
  }

  Bytes encode(const MCInst &inst) {
    Bytes bytes;
    SmallVector<MCFixup> fixups;
    emitter->encodeInstruction(inst, bytes, fixups, *subtarget);
    return bytes;
  }

  bool survivesRoundTrip(const MCInst &inst) {
    Bytes bytes = encode(inst);
    MCInst decoded;
    uint64_t size;
    ArrayRef<uint8_t> input(reinterpret_cast<uint8_t *>(bytes.data()), bytes.size());
    return disassembler->getInstruction(decoded, size, input, 0, nulls()) != MCDisassembler::Fail &&
           decoded.getOpcode() == inst.getOpcode();
  }

  std::string print(const MCInst &inst) {
    std::string text;
    raw_string_ostream stream(text);
    printer->printInst(&inst, 0, "", *subtarget, stream);
    return StringRef(text).trim().str();
  }

  static json::Array setBits(const Bytes &bytes) {
    json::Array bits;
    for (unsigned bit = 0; bit < 8 * bytes.size(); bit++)
      if (bytes[bit / 8] >> bit % 8 & 1) bits.push_back(bit);
    return bits;
  }

  void addDifference(Bytes &changed, const Bytes &base, MCInst inst, unsigned index, MCOperand operand) {
    const MCInstrDesc &desc = instructions->get(inst.getOpcode());
    for (unsigned i = 0; i < inst.size(); i++)
      if (i == index || desc.getOperandConstraint(i, MCOI::TIED_TO) == int(index)) inst.getOperand(i) = operand;
    Bytes other = encode(inst);
    for (unsigned i = 0; i < base.size() && i < other.size(); i++) changed[i] |= base[i] ^ other[i];
  }

  void describeRegister(json::Object &out, const MCInst &inst, unsigned index, const MCRegisterClass *registerClass) {
    Bytes base = encode(inst), changed(base.size());
    const auto &candidates = members(registerClass);
    for (size_t i = 0; i < candidates.size(); i += i < 8 ? 1 : 7)
      addDifference(changed, base, inst, index, MCOperand::createReg(candidates[i]));
    out["class"] = registers->getRegClassName(registerClass);
    out["size"] = registerClass->getSizeInBits();
    out["text"] = AMDGPUInstPrinter::getRegisterName(inst.getOperand(index).getReg());
    out["moved"] = setBits(changed);
  }

  // For each bit of the value, the bits of the encoding that follow it; for a source's modifiers, the text too.
  void describeImmediate(json::Object &out, const MCInst &inst, unsigned index) {
    Bytes base = encode(inst);
    json::Array valueBits, texts;
    bool modifiesSource = instructions->get(inst.getOpcode()).operands()[index].OperandType == SourceModifierType;
    for (unsigned bit = 0; bit < 32; bit++) {
      Bytes changed(base.size());
      addDifference(changed, base, inst, index, MCOperand::createImm(inst.getOperand(index).getImm() ^ 1ll << bit));
      valueBits.push_back(setBits(changed));
      if (!modifiesSource || bit >= SourceModifierBits) continue;
      MCInst flipped = inst;
      flipped.getOperand(index).setImm(1 << bit);
      texts.push_back(print(flipped));
    }
    out["valueBits"] = std::move(valueBits);
    out["texts"] = std::move(texts);
  }

  // The text with no modifier at its default, which shows their order.
  std::string printWithAllModifiers(MCInst inst) {
    const MCInstrDesc &desc = instructions->get(inst.getOpcode());
    int sourceModifiers = 0b0111;
    for (unsigned i = 0; i < inst.size(); i++) {
      if (!inst.getOperand(i).isImm()) continue;
      bool modifiesSource = desc.operands()[i].OperandType == SourceModifierType;
      inst.getOperand(i).setImm(modifiesSource ? sourceModifiers : 1);
      if (modifiesSource) sourceModifiers ^= 0b1000;
    }
    return print(inst);
  }

  json::Array names(ArrayRef<MCPhysReg> list) {
    json::Array out;
    for (MCPhysReg member : list) out.push_back(registers->getName(member));
    return out;
  }

  json::Object describe(const MCInst &inst) {
    const MCInstrDesc &desc = instructions->get(inst.getOpcode());
    json::Array operands;
    for (unsigned i = 0; i < desc.getNumOperands(); i++) {
      json::Object operand{{"id", int(AMDGPU::getOperandIdxName(inst.getOpcode(), i))},
                           {"type", desc.operands()[i].OperandType},
                           {"defined", i < desc.getNumDefs()},
                           {"tiedTo", desc.getOperandConstraint(i, MCOI::TIED_TO)}};
      if (auto *registerClass = classOf(desc.operands()[i])) describeRegister(operand, inst, i, registerClass);
      else describeImmediate(operand, inst, i);
      operands.push_back(std::move(operand));
    }
    Bytes bytes = encode(inst);
    return json::Object{{"llvmName", instructions->getName(inst.getOpcode())},
                        {"text", print(inst)},
                        {"fullText", printWithAllModifiers(inst)},
                        {"bytes", bytes.size()},
                        {"setBits", setBits(bytes)},
                        {"loads", desc.mayLoad()},
                        {"stores", desc.mayStore()},
                        {"uses", names(desc.implicit_uses())},
                        {"defines", names(desc.implicit_defs())},
                        {"operands", std::move(operands)}};
  }
};

int main(int argc, char **argv) {
  if (argc != 4) return errs() << "usage: probe PROCESSOR FEATURES PATTERN\n", 2;
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  Triple triple("amdgcn-amd-amdhsa");
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!target) return errs() << error << "\n", 1;
  Probe(*target, triple, argv[1], argv[2]).run(Regex(argv[3]));
}
