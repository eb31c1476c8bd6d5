// Prints what MIR must say of each of the AMDGPU back end's opcodes, a line for each:
//   NAME TIES RESULTS IMPLICIT... : ENCODINGS...
// TIES has, for each operand, a comma and the result that it repeats, or -1.
// An implicit register that is written starts with `=`. The encodings are the opcodes that a pseudo-opcode becomes.

#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/TargetRegistry.h"

#include <cstdio>

// The back end's headers are not installed.
extern "C" void LLVMInitializeAMDGPUTargetInfo();
extern "C" void LLVMInitializeAMDGPUTargetMC();
namespace llvm::AMDGPU {
int getMCOpcode(uint16_t opcode, unsigned encodingFamily);
} // namespace llvm::AMDGPU

constexpr unsigned EncodingFamilies = 13;

int main() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  std::string error;
  llvm::Triple triple("amdgcn-amd-amdhsa");
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
  const llvm::MCInstrInfo *opcodes = target->createMCInstrInfo();
  const llvm::MCRegisterInfo *registers = target->createMCRegInfo(triple);
  for (unsigned id = 0; id < opcodes->getNumOpcodes(); id++) {
    const llvm::MCInstrDesc &opcode = opcodes->get(id);
    std::printf("%s ", opcodes->getName(id).data());
    for (unsigned operand = 0; operand < opcode.getNumOperands(); operand++)
      std::printf(",%d", opcode.getOperandConstraint(operand, llvm::MCOI::TIED_TO));
    std::printf(" %u", opcode.getNumDefs());
    for (auto written : opcode.implicit_defs())
      std::printf(" =%s", registers->getName(written));
    for (auto read : opcode.implicit_uses())
      std::printf(" %s", registers->getName(read));
    std::printf(" :");
    for (unsigned family = 0; family < EncodingFamilies; family++) {
      unsigned encoding = llvm::AMDGPU::getMCOpcode(id, family);
      if (encoding < opcodes->getNumOpcodes())
        std::printf(" %s", opcodes->getName(encoding).data());
    }
    std::printf("\n");
  }
}
